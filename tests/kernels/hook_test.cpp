// A backend that the library knows nothing of supplies a kernel.

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "autograd/tensor_impl.hpp"
#include "ir/descriptors/attention.hpp"
#include "ir/descriptors/softmax.hpp"
#include "kernels/wrapped_backend.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::test {
namespace {

int naive_calls = 0;

ir::Kernel offer_naive_attention(const ir::Attention& asked) {
  if (!asked.scoring.batch.empty() || asked.mask || asked.keeps_normalizers) return {};
  constexpr ir::Need kFloats = ir::row_major_as(float32);
  if (asked.query.dtype != float32) return {};
  return make_kernel(asked, {kFloats, kFloats, kFloats}, [](const ir::Attention& a, ir::Launch& launch) {
    ++naive_calls;
    const float *query = a.query.data<float>(), *key = a.key.data<float>(), *value = a.value.data<float>();
    const int64_t width = a.key.size(1), value_width = a.value.size(1);
    auto* out = launch.make<float>();
    for (int64_t i = 0; i < a.query.size(0); ++i) {
      std::vector<double> sums(value_width);
      double total = 0;
      for (int64_t j = 0; j < a.key.size(0) && (j <= i || !a.scoring.is_causal); ++j) {
        double score = 0;
        for (int64_t e = 0; e < width; ++e) score += query[i * width + e] * key[j * width + e];
        const double weight = std::exp(score * a.scoring.scale);
        total += weight;
        for (int64_t e = 0; e < value_width; ++e) sums[e] += weight * value[j * value_width + e];
      }
      for (const double sum : sums) *out++ = static_cast<float>(sum / total);
    }
  });
}

TEST(Hook, ABackendSuppliesAttention) {
  using nn::functional::scaled_dot_product_attention;
  // The key is transposed, so it must be copied into the form that the kernel asks for.
  const Tensor query = randn({5, 8}), key = randn({8, 7}).t(), value = randn({7, 3});
  const Tensor expected = matmul(softmax(matmul(query, key.t()) / std::sqrt(8.0), -1), value);
  {
    const WrappedBackend backend(
        Device(), [](const ir::Request& request, Backend&) { return request.put_to(offer_naive_attention); });
    EXPECT_TRUE(allclose(scaled_dot_product_attention(query, key, value), expected, {.atol = 1e-5}));
    EXPECT_EQ(naive_calls, 1);
    // It declines a batch, which the twin then computes.
    EXPECT_TRUE(allclose(scaled_dot_product_attention(query.unsqueeze(0), key, value)[0], expected, {.atol = 1e-5}));
  }
  EXPECT_TRUE(allclose(scaled_dot_product_attention(query, key, value), expected, {.atol = 1e-5}));
  EXPECT_EQ(naive_calls, 1);
}

TEST(Hook, AskingEvaluatesNothing) {
  const Tensor source = randn({512, 512});
  eval(source);
  const Tensor x = source + 1;
  ASSERT_TRUE(array_of(x).buffer->is_pending());
  const WrappedBackend backend(Device(), [](const ir::Request& request, Backend& inner) {
    EXPECT_TRUE(inner.kernel_for(request));
    return ir::Kernel();
  });
  EXPECT_FALSE(kernels::ask(ir::Softmax{false, false}, {&array_of(x)}).result({x.shape(), x.dtype()}));
  EXPECT_TRUE(array_of(x).buffer->is_pending());
}

}  // namespace
}  // namespace plait::test
