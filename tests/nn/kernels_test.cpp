// The CPU's kernels, against the compositions in float64.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <fstream>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include <plait/plait.hpp>

#include "support/expect.hpp"
#include "support/sanitizer.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;
using Tensors = std::vector<Tensor>;
using In = const Tensors&;
using Operation = std::function<Tensor(In)>;

/// The result of `f` in `dtype`, then the gradient of each input; with `order` 2, that of the gradients' squares.
Tensors outcome(const Operation& f, In inputs, const Tensor& start, DType dtype, int order = 1) {
  Tensors x;
  for (const Tensor& input : inputs) x.push_back(input.to(dtype).detach().requires_grad_());
  const Tensor y = f(x);
  Tensors results = autograd::grad({y}, x, {.grad_outputs = {start}, .create_graph = order == 2});
  if (order == 2) {
    Tensor total = y.sum();
    for (const Tensor& gradient : results) total = total + gradient.square().sum();
    results = autograd::grad({total}, x);
  }
  results.insert(results.begin(), y.detach());
  return results;
}

/// Relative to the largest finite element, or to 1. NaNs and infinities must be the same.
void expect_near(const std::string& name, In got, In want, double tolerance) {
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double size = nan_to_num(want[i], {0, 0, 0}).abs().max().item<double>();
    if (got[i].shape() != want[i].shape() ||
        !allclose(got[i].to(float64), want[i].to(float64), {0, tolerance * std::max(size, 1.), true}))
      fail_test(name + ": result " + std::to_string(i) + " is off by " +
                testing::PrintToString(nan_to_num(got[i] - want[i]).abs().max().item<double>()) + " of " +
                std::to_string(size));
  }
}

struct Case {
  std::string name;
  Operation run;
  Tensors inputs;
  /// The result's gradient; random unless told.
  Tensor start = {};
  double tolerance = 4e-6;
  int order = 1;
};

/// Also checks that neither the number of threads nor recording changes a bit.
void check_kernel(const Case& c) {
  const Tensor plain = c.run(c.inputs);
  const Tensor start = c.start.defined() ? c.start : randn_like(plain);
  const Tensors got = outcome(c.run, c.inputs, start, float32, c.order);
  expect_near(c.name, got, outcome(c.run, c.inputs, start, float64, c.order), c.tolerance);
  expect_near(c.name + " unrecorded", got, {plain}, 0);
  const int threads = get_num_threads();
  set_num_threads(threads == 1 ? 3 : 1);
  expect_near(c.name + " on other threads", outcome(c.run, c.inputs, start, float32, c.order), got, 0);
  set_num_threads(threads);
}

/// Runs `f` with each SIMD target that this processor has.
void on_each_target(const std::function<void()>& f) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    f();
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// In float64 it is the composition, which takes any call with dropout. This one drops nothing.
Operation attention(const AttentionOptions& options = {}) {
  return [options](In x) {
    AttentionOptions own = options;
    if (x[0].dtype() != float64 || own.dropout_p > 0) return scaled_dot_product_attention(x[0], x[1], x[2], own);
    own.dropout_p = 1e-300;
    const int64_t seen = own.is_causal ? std::min(x[0].size(-2), x[1].size(-2)) : x[1].size(-2);
    return scaled_dot_product_attention(x[0], x[1].narrow(-2, 0, seen), x[2].narrow(-2, 0, seen), own);
  };
}

Tensors attention_inputs(int64_t heads, int64_t queries, int64_t keys, int64_t width = 16, int64_t value_width = 8) {
  return {randn({heads, queries, width}), randn({heads, keys, width}), randn({heads, keys, value_width})};
}

TEST(AttentionKernel, AgreesAtEveryEdgeOfItsBlocks) {
  manual_seed(1);
  on_each_target([] {
    const Shape sizes[] = {{1, 1, 1, 1, 1},       {3, 1, 257, 64, 64},  {2, 1, 40, 19, 131},  {2, 5, 200, 33, 7},
                           {2, 7, 9, 3, 5},       {9, 25, 23, 16, 16},  {2, 97, 193, 8, 17},  {1, 193, 97, 20, 4},
                           {1, 410, 601, 12, 10}, {3, 601, 390, 5, 18}, {1, 1, 3100, 16, 64}, {2, 20, 1700, 4, 3}};
    for (const Shape& s : sizes) {
      const Tensors x = attention_inputs(s[0], s[1], s[2], s[3], s[4]);
      // Some queries see nothing, and some nothing of the first blocks.
      const Tensor seen = (rand({s[1], s[2]}) < 0.7) & (arange(s[2]) >= randint(s[2] * 5 / 4 + 1, {s[1], 1}));
      check_kernel({"plain " + to_string(s), attention(), x});
      check_kernel({"causal " + to_string(s), attention({.is_causal = true, .scale = -0.3}), x});
      check_kernel({"masked " + to_string(s), attention({seen}), x});
      check_kernel({"biased " + to_string(s), attention({where(seen, randn_like(seen.to(float32)), -kInf)}), x});
    }
  });
}

TEST(AttentionKernel, TakesEveryFloatingDType) {
  manual_seed(15);
  on_each_target([] {
    const Shape sizes[] = {{3, 1, 257, 64, 64}, {2, 5, 200, 33, 7}, {1, 410, 230, 12, 10}, {1, 2, 1700, 16, 3}};
    for (const auto& [dtype, tolerance] : {std::pair(float64, 1e-14), {float16, 2e-3}, {bfloat16, 2e-2}}) {
      for (const Shape& s : sizes) {
        const auto draw = [dtype = dtype](const Shape& shape) { return randn(shape).to(dtype); };
        const Tensors x{draw({s[0], s[1], s[3]}), draw({s[0], s[3], s[2]}).mT(), draw({1, s[2], s[4]})};
        const Tensor start = draw({s[0], s[1], s[4]});
        for (const AttentionOptions& options :
             {AttentionOptions{.is_causal = true}, {draw({s[1], s[2]})}, {draw({s[2]})}, {randn({s[1], 1})}}) {
          const auto run = [&](In x) { return scaled_dot_product_attention(x[0], x[1], x[2], options); };
          expect_near(to_string(s), outcome(run, x, start, dtype), outcome(attention(options), x, start, float64),
                      tolerance);
        }
      }
    }
  });
}

TEST(AttentionKernel, KeepsANaNFromOtherSamplesAndEarlierQueries) {
  manual_seed(16);
  for (const int spoiled : {1, 2}) {
    const Tensors x = attention_inputs(3, 30, 40, 4, 4);
    const Tensor clean = attention({.is_causal = true})(x);
    x[spoiled][1][20].fill_(kNaN);
    x[spoiled][2][35].fill_(kInf);
    clean[1].narrow(0, 20, 10).fill_(kNaN);
    expect_near("causal", {attention({.is_causal = true})(x)}, {clean}, 1e-6);
  }
  expect_elements(attention()({ones({1, 1}), full({2, 1}, -kInf), ones({2, 1})}), {0});
}

TEST(AttentionKernel, TakesAnyStridesAndBatches) {
  manual_seed(2);
  for (const int64_t queries : {1, 3, 30}) {
    const std::function<Tensor(int64_t)> layouts[] = {
        [](int64_t n) {
          return randn({2, n, 6, 16}).transpose(1, 2);
        },
        [](int64_t n) {
          return randn({2, 6, n + 9, 20}).narrow(2, 4, n).narrow(3, 1, 16);
        },
        [](int64_t n) {
          return randn({2, 6, 16, n}).mT();
        },
        [](int64_t n) {
          return randn({2, 6, n, 16}).index({ellipsis, slice({}, {}, -1), slice({}, {}, -1)});
        },
        [](int64_t n) {
          return randn({2, 1, n, 1}).expand({2, 6, n, 16});
        }};
    for (const auto& make : layouts) {
      // Adding the gradient of a view hands the kernel one with the view's strides.
      const auto run = [](In x) { return attention()(x).mT(); };
      check_kernel({"strided", run, {make(queries), make(21), make(21)}, {}, 2e-5});
    }
    const Tensors x{randn({2, 6, queries, 16}), randn({6, 21, 16}), randn({3, 1, 1, 21, 5})};
    for (const Shape& shape : {Shape{}, Shape{21}, Shape{queries, 1}, Shape{2, 1, 1, 21}, Shape{6, queries, 21}}) {
      check_kernel({"mask " + to_string(shape), attention({rand(shape) < 0.8}), x});
      check_kernel({"bias " + to_string(shape), attention({randn(shape)}), x});
    }
    check_kernel({"transposed mask", attention({(rand({21, queries}) < 0.8).t()}), x});
    check_kernel({"one query for all", attention(), {randn({queries, 16}), x[1], x[2]}});
    for (const auto& [key_heads, value_heads] : {std::pair{2, 2}, {1, 1}, {3, 2}, {6, 1}}) {
      const Tensors grouped{x[0], randn({2, key_heads, 21, 16}), randn({value_heads, 21, 4})};
      check_kernel({"grouped", attention({.attn_mask = randn({6, 1, 21}), .enable_gqa = true}), grouped});
      check_kernel({"grouped alike", attention({.attn_mask = rand({21}) < 0.8, .enable_gqa = true}), grouped});
      check_kernel({"grouped causal", attention({.is_causal = true, .enable_gqa = true}), grouped});
    }
  }
}

TEST(AttentionKernel, SpreadsNaNAndInfinityAsTheCompositionDoes) {
  manual_seed(3);
  for (const double special : {kNaN, kInf, -kInf}) {
    for (const int spoiled : {0, 1, 2, 3}) {
      for (const int64_t row : {0, -1}) {
        Tensors x = attention_inputs(2, 30, 60, 4, 4);
        const Tensor start = randn({2, 30, 4});
        (spoiled < 3 ? x[spoiled] : start)[1][row][2].fill_(special);
        const std::string name = std::to_string(special) + " in " + std::to_string(spoiled);
        check_kernel({name, attention(), x, start});
        check_kernel({name + " causal", attention({.is_causal = true}), x, start});
        check_kernel({name + " masked", attention({ones({30, 60}).tril(-1) > 0}), x, start});
      }
    }
  }
  check_kernel({"no finite score", attention(), {ones({1, 1}), full({2, 1}, -kInf), ones({2, 1})}});
}

TEST(AttentionKernel, KeepsTheWeightsOfHugeScores) {
  const Tensor value = tensor({{1.}, {2.}, {3.}, {6.}}, {.requires_grad = true});
  const Tensor y = scaled_dot_product_attention(ones({1, 1}), ones({4, 1}), value, {full({4}, finfo(float32).min)});
  y.backward();
  expect_elements(y, {3});
  expect_filled(value.grad(), float32, {4, 1}, 0.25);
  manual_seed(4);
  for (const int64_t queries : {2, 200}) {
    const Tensors x = attention_inputs(1, queries, 500);
    const Tensors results = outcome(attention({.scale = 1e9}), x, ones({1, queries, 8}), float32);
    expect_elements(results[3].sum(), {8.L * queries});
  }
}

TEST(AttentionKernel, HasSecondDerivativesWhenItsInputsAreRelated) {
  manual_seed(5);
  const auto run = [](In x) { return attention({.is_causal = true})({x[0], x[0], x[0] * x[1]}); };
  check_kernel({"related", run, {randn({2, 30, 4}), randn({4})}, {}, 2e-5, 2});
}

// Just over the most scores that the composition takes whole.
constexpr int64_t kLongQueries = 130, kLongKeys = 130'000;

TEST(AttentionInBlocks, GivesTheGradientOfAMask) {
  manual_seed(6);
  Tensors x = attention_inputs(1, kLongQueries, kLongKeys, 2, 2);
  x.push_back(randn({kLongKeys}));
  const auto whole = [](In x) { return scaled_dot_product_attention(x[0], x[1], x[2], {x[3]}); };
  const auto written_out = [](In x) { return matmul(softmax(matmul(x[0], x[1].mT()) / std::sqrt(2) + x[3]), x[2]); };
  const Tensor start = randn({1, kLongQueries, 2});
  expect_near("blocks", outcome(whole, x, start, float32), outcome(written_out, x, start, float32), 1e-5);
}

TEST(AttentionInBlocks, DropsTheSameWeightsForTheGradient) {
  manual_seed(7);
  const Tensors x = attention_inputs(1, kLongQueries, kLongKeys, 2, 2);
  const auto written_out = [](In x) {
    const Tensor scores = matmul(x[0], x[1].mT()) / std::sqrt(2);
    return matmul(dropout(softmax(where(arange(kLongKeys) <= arange(kLongQueries).unsqueeze(1), scores, -kInf)), 0.5),
                  x[2]);
  };
  const Tensor start = randn({1, kLongQueries, 2});
  const auto seeded = [&](const Operation& f) {
    manual_seed(8);
    Tensors results = outcome(f, x, start, float32);
    results.push_back(rand({4}));
    return results;
  };
  expect_near("dropout", seeded(attention({.dropout_p = 0.5, .is_causal = true})), seeded(written_out), 1e-5);
}

Tensor nth(In x, std::size_t i) { return i < x.size() ? x[i] : Tensor(); }

/// Every norm of `x`, which is `[samples, channels, places]` with an even number of channels.
void check_norms(const std::string& name, const Tensor& x, double tolerance = 4e-6, int order = 1) {
  const Shape last{x.size(-1)}, channels{x.size(1)};
  const std::tuple<const char*, Shape, int, Operation> norms[] = {
      {"layer", last, 2,
       [&](In x) {
         return layer_norm(x[0], last, {nth(x, 1), nth(x, 2), 0.01});
       }},
      {"rms", last, 1,
       [&](In x) {
         return rms_norm(x[0], last, {nth(x, 1), 0.01});
       }},
      {"group", channels, 2,
       [](In x) {
         return group_norm(x[0], 2, {nth(x, 1), nth(x, 2), 0.01});
       }},
      {"batch", channels, 2, [](In x) {
         return batch_norm(x[0], {}, {}, {nth(x, 1), nth(x, 2), true, 0.1, 0.01});
       }}};
  for (const auto& [norm, shape, parameters, run] : norms) {
    for (Tensors inputs{x}; std::ssize(inputs) <= parameters + 1; inputs.push_back(randn(shape)))
      check_kernel({norm + (" norm of " + name), run, inputs, {}, tolerance, order});
  }
}

TEST(NormKernel, AgreesAtEveryLength) {
  manual_seed(9);
  on_each_target([] {
    for (const int64_t places : {1, 3, 7, 8, 9, 16, 17, 31, 49, 256, 263, 1030})
      check_norms("length " + std::to_string(places), randn({4, 4, places}) + 1);
    for (const Shape& shape : {Shape{700, 38, 1}, Shape{150, 4, 45}, Shape{1, 4, 40'001}})
      check_norms(to_string(shape), randn(shape));
    check_norms("a transposed input", randn({20, 6, 5}).transpose(0, 2));
    check_norms("second derivatives", randn({3, 4, 20}), 2e-5, 2);
  });
}

TEST(NormKernel, HoldsWhenTheFirstElementsAreFarFromTheRest) {
  manual_seed(10);
  const Tensor x = randn({1, 4, 50'000}) + 1000 * (arange(50'000) < 32);
  check_norms("a step", x, 1e-5);
}

TEST(NormKernel, KeepsANaNOrAnInfinityToItsOwnRow) {
  manual_seed(11);
  for (const double special : {kNaN, kInf}) {
    for (const int place : {0, 5, 40}) {
      const Tensor x = randn({3, 4, 41});
      x[1][2][place].fill_(special);
      check_norms(std::to_string(special), x);
    }
  }
}

TEST(NormKernel, RoundsItsFloat32ResultOnceToHalfPrecision) {
  manual_seed(14);
  const Operation norms[] = {[](In x) { return layer_norm(x[0], {x[0].size(-1)}); },
                             [](In x) {
                               return group_norm(x[0], 2, {x[1], x[2]});
                             },
                             [](In x) {
                               return batch_norm(x[0], {}, {}, {x[1], x[2], true});
                             }};
  for (const DType dtype : {float16, bfloat16}) {
    for (const Shape& shape : {Shape{3, 4, 13}, Shape{9, 310, 15}, Shape{5, 2, 9001}}) {
      const Tensor x = randn(shape).to(dtype), start = randn(shape).to(dtype);
      const Tensors inputs{x, randn({shape[1]}).to(dtype), randn({shape[1]}).to(dtype)};
      for (const Operation& run : norms) {
        const auto of_input = [&](In x) { return run({x[0], inputs[1].to(x[0].dtype()), inputs[2].to(x[0].dtype())}); };
        const Tensors got = outcome(of_input, {x}, start, dtype),
                      wide = outcome(of_input, {x}, start.to(float32), float32);
        expect_near(to_string(shape), got, {wide[0].to(dtype), wide[1].to(dtype)}, 0);
      }
    }
  }
}

TEST(NormKernel, UpdatesTheRunningStatistics) {
  manual_seed(12);
  const Tensor x = randn({9, 5, 7, 7}) * 3 + 1e4, mean = zeros({5}), variance = zeros({5});
  (void)batch_norm(x, mean, variance, {.training = true, .momentum = 1});
  const Tensor rows = x.to(float64).transpose(0, 1).flatten(1);
  expect_near("running", {mean, variance}, {rows.mean(1), rows.var(1)}, 4e-7);
}

TEST(SoftmaxKernel, RoundsItsFloat32ResultOnceToHalfPrecision) {
  manual_seed(17);
  for (const DType dtype : {float16, bfloat16}) {
    for (const Shape& shape : {Shape{700, 13}, Shape{5, 9001}}) {
      const Tensor x = randn(shape).to(dtype), start = randn(shape).to(dtype);
      const Tensors got = outcome([](In x) { return softmax(x[0], 1); }, {x}, start, dtype);
      const Tensor y = got[0].to(float32);
      expect_near("values", got, {softmax(x.to(float32), 1).to(dtype)}, 0);
      expect_near("gradient", {got[1]}, {y * (start - (start * y).sum(1, true))}, finfo(dtype).eps / 2);
    }
  }
}

TEST(SoftmaxKernel, AgreesAtEveryLength) {
  manual_seed(13);
  on_each_target([] {
    const Operation both[] = {[](In x) { return softmax(x[0], -1); }, [](In x) { return log_softmax(x[0], 1); }};
    for (const Operation& run : both) {
      for (const int64_t length : {1, 3, 8, 9, 16, 17, 24, 25, 33, 50, 300, 1025, 2048, 2049, 4200}) {
        const Tensor x = randn({70, length}) * 3;
        x[0][-1].fill_(500);
        x[1][length / 2].fill_(500);
        x[2][length / 2].fill_(kNaN);
        x[3][0].fill_(kInf);
        x[4].fill_(-kInf);
        x[5][0].fill_(-kInf);
        check_kernel({"softmax of " + std::to_string(length), run, {x}});
      }
      check_kernel({"transposed softmax", run, {randn({20, 7}).t()}, {}, 4e-6, 2});
    }
  });
}

#ifdef __linux__
/// In bytes, since it was last asked for.
int64_t peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  int64_t kilobytes = 0;
  status >> kilobytes;
  std::ofstream("/proc/self/clear_refs") << 5;
  return kilobytes * 1024;
}

TEST(AttentionKernel, TakesMemoryInProportionToTheLength) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer has an allocator of its own";
  // A quarter of 16K tokens in a quarter of 100 MB. The scores alone would take 67 MB.
  for (const bool is_causal : {false, true}) {
    empty_cache();
    peak_memory();
    const int64_t before = peak_memory();
    ASSERT_GT(before, 0);
    outcome(attention({.is_causal = is_causal}), attention_inputs(1, 4096, 4096, 64, 64), ones({1, 4096, 64}), float32);
    EXPECT_LT(peak_memory() - before, 25'000'000);
  }
}
#endif

}  // namespace
}  // namespace plait::test
