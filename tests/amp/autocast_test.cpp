#include <gtest/gtest.h>

#include <thread>

#include <plait/named.hpp>
#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using In = const Tensor&;

enum Policy { none, lower, single };

struct PolicyCase {
  const char* name;
  Policy cpu;
  Policy gpu;
  /// Of a 3 by 3 matrix within (0, 1).
  Tensor (*call)(In x);
};

Tensor image(In x) { return x.view({1, 1, 3, 3}); }
Tensor classes() { return arange(3); }

// The policies are those of PyTorch's lists. An operation with none is here if its parts have some.
#define CASE(cpu, gpu, expression)                                   \
  {                                                                  \
#expression, cpu, gpu, [](In x) -> Tensor { return expression; } \
  }
const PolicyCase kPolicyCases[] = {
    CASE(lower, lower, matmul(x, x)),
    CASE(lower, lower, mm(x, x)),
    CASE(lower, lower, bmm(x.unsqueeze(0), x.unsqueeze(0))),
    CASE(lower, lower, addmm(x, x, x, {.beta = 2})),
    CASE(lower, lower, einsum("ij,jk", {x, x})),
    CASE(lower, lower, F::linear(x, x, x[0])),
    CASE(lower, lower, F::conv1d(x, x.unsqueeze(-1), {.bias = x[0]})),
    CASE(lower, lower, F::conv2d(image(x), image(x), {.padding = 1, .padding_mode = "reflect"})),
    CASE(lower, lower, F::conv_transpose2d(image(x), image(x), {.bias = x[0].narrow(0, 0, 1)})),
    CASE(lower, lower, F::scaled_dot_product_attention(x, x, x, {.attn_mask = x})),
    CASE(lower, none, tensordot(x, x, 1)),
    CASE(none, lower, mv(x, x[0])),
    CASE(none, lower, einsum("ij,ij->ij", {x, x})),
    CASE(single, single, prod(x)),
    CASE(single, single, trace(x)),
    CASE(single, single, cdist(x, x, 2, {"use_mm_for_euclid_dist"})),
    CASE(single, single, F::cross_entropy(x, classes(), {.weight = x[0]})),
    CASE(single, single, F::nll_loss(x, classes())),
    CASE(single, single, F::mse_loss(x, x.t())),
    CASE(single, single, F::l1_loss(x, x.t())),
    CASE(single, single, F::smooth_l1_loss(x, x.t())),
    CASE(single, single, F::kl_div(x, x.t())),
    CASE(single, single, F::binary_cross_entropy_with_logits(x, x.t(), {.pos_weight = x[0]})),
    CASE(single, none, quantile(x, 0.3)),
    CASE(single, none, F::pad(x, {1, 1}, {.mode = "reflect"})),
    CASE(none, single, exp(x)),
    CASE(none, single, log1p(x)),
    CASE(none, single, rsqrt(x)),
    CASE(none, single, reciprocal(x)),
    CASE(none, single, erfinv(x)),
    CASE(none, single, square(x)),
    CASE(none, single, pow(x, 3)),
    CASE(none, single, pow(3, x)),
    CASE(none, single, sum(x)),
    CASE(none, single, cumsum(x, 0)),
    CASE(none, single, cumprod(x, 0)),
    CASE(none, single, norm(x)),
    CASE(none, single, softmax(x)),
    CASE(none, single, log_softmax(x)),
    CASE(none, single, logsumexp(x)),
    CASE(none, single, F::softplus(x)),
    CASE(none, single, F::layer_norm(x, {3}, {.weight = x[0], .bias = x[1]})),
    CASE(none, single, F::rms_norm(x, {3})),
    CASE(none, single, F::group_norm(x, 1)),
    CASE(none, single, F::normalize(x)),
    CASE(none, single, F::cosine_similarity(x, x.t())),
    CASE(none, single, F::interpolate(image(x), {.size = 4})),
    CASE(none, none, sum(x, {}, false, {x.dtype()})),
    CASE(none, none, x.clone().exp_()),
    CASE(none, none, x.clone().addmm_(x, x)),
    CASE(none, none, dot(x[0], x[1])),
    CASE(none, none, tensordot(x, x, 2)),
    CASE(none, none, logaddexp(x, x.t())),
    CASE(none, none, var(x)),
    CASE(none, none, F::gelu(x)),
    CASE(none, none, F::logsigmoid(x)),
    CASE(none, none, F::batch_norm(x, x[0].detach(), x[1].detach())),
    CASE(none, none, F::adaptive_avg_pool2d(image(x), 2)),
};
#undef CASE

TEST(Autocast, AnOperationRunsAsIfItsInputsHadBeenConverted) {
  for (const PolicyCase& c : kPolicyCases) {
    if (!is_sampled(c.name)) continue;
    for (const DType dtype : {float32, float16, bfloat16, float64}) {
      // Each dtype would cost a GPU its own kernels.
      if (on_gpu() && dtype != float32 && dtype != float16) continue;
      SCOPED_TRACE(c.name + (" of " + to_string(dtype)));
      const Tensor x = linspace(0.1, 0.9, 9, {dtype}).view({3, 3}).detach().requires_grad_(!on_gpu());
      const Policy policy = dtype == float64 ? none : on_gpu() ? c.gpu : c.cpu;
      const Tensor want = c.call(x.to(policy == lower ? float16 : policy == single ? float32 : dtype));
      const Tensor want_gradient = on_gpu() ? Tensor() : autograd::grad({want}, {x})[0];

      const Autocast mixed(test_device(), {float16});
      const Tensor got = c.call(x);
      expect(got.dtype() == want.dtype() && equal(got.cpu(), want.cpu()));
      // An operand that is used twice is converted twice, so its gradients are added in another dtype.
      if (!on_gpu()) expect(allclose(autograd::grad({got}, {x})[0], want_gradient, {.rtol = 0.02, .atol = 0.01}));
    }
  }
}

TEST(Autocast, AGpuWidensMixedOperands) {
  const Tensor wide = ones({3}), narrow = wide.to(float16);
  const Autocast mixed(test_device(), {float16});
  if (!on_gpu()) {
    EXPECT_ERROR(TypeError, dot(narrow, wide), "dot");
    return;
  }
  expect_filled(dot(narrow, wide), float32, {}, 3);
  expect_filled(addcmul(narrow, narrow, wide[0]), float32, {3}, 2);
  expect_filled(index_put(narrow, {classes()}, wide * 2), float32, {3}, 2);
  expect_filled(scatter_add(wide, 0, classes(), narrow), float32, {3}, 2);
}

TEST(Autocast, TheBackwardPassKeepsItsForwardDtypes) {
  const Tensor x = full({2, 2}, 1.0009765625, {.requires_grad = true});  // which bfloat16 would round to 1
  const Tensor y = matmul(x, x).sum();
  const Autocast mixed(test_device(), {bfloat16});
  y.backward();
  expect_filled(x.grad(), float32, {2, 2}, 4.00390625);
  expect(is_autocast_enabled(test_device()));
}

TEST(Autocast, GuardsNestAndBelongToTheirThreadAndDeviceType) {
  {
    const Autocast outer("cpu", {float16});
    {
      const Autocast inner("cpu", {.enabled = false});
      const Autocast other("cuda", {bfloat16});
      expect(!is_autocast_enabled("cpu") && is_autocast_enabled("cuda:1") && !is_autocast_enabled("opencl"));
      expect(get_autocast_dtype("cpu") == float16 && get_autocast_dtype("cuda") == bfloat16);
    }
    EXPECT_ERROR(TypeError, Autocast("cpu", {int32, false}), "autocast", "int32");
    EXPECT_ERROR(ShapeError, matmul(ones({2}), ones({3})), "matmul");
    expect(is_autocast_enabled("cpu") && !is_autocast_enabled("cuda") && get_autocast_dtype("cuda") == float16);
    std::thread([] { expect(!is_autocast_enabled("cpu") && get_autocast_dtype("cpu") == bfloat16); }).join();
  }
  expect(!is_autocast_enabled("cpu") && get_autocast_dtype("cpu") == bfloat16);
}

TEST(Autocast, AttentionScoresDoNotOverflowBeforeTheyAreScaled) {
  nn::MultiheadAttention attention(4, 1, {.bias = false});
  nn::init::constant_(attention.in_proj_weight, 40);  // a score of 4 * 160 * 160
  const Tensor x = ones({2, 4});
  const Autocast mixed(test_device(), {float16});
  const auto [output, weights] = attention(x, x, x);
  expect(output.dtype() == float16);
  expect_filled(weights, on_gpu() ? float32 : float16, {2, 2}, 0.5);
}

PLAIT_AXIS(Row, 2);
PLAIT_AXIS(Inner, 2);
PLAIT_AXIS(Col, 2);

TEST(Autocast, ANamedTensorKeepsItsElementType) {
  const auto a = Named<float, Row, Inner>::full(1.0009765625F);
  const auto b = Named<float, Inner, Col>::full(1);
  const Autocast mixed(test_device(), {bfloat16});
  expect_filled(contract<Inner>(a, b).physical(), float32, {2, 2}, 2);
  expect_filled(log(cast<Float16>(b)).physical(), float16, {2, 2}, 0);
}

}  // namespace
}  // namespace plait::test
