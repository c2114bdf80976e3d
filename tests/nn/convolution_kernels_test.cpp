// The CPU's float32 kernels beside the composition, which float64 takes. The inputs are small whole numbers or short
// fractions, so every order of summing gives the same result, and any difference is a fault.

#include <gtest/gtest.h>

#include <cfloat>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

class WindowKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (on_gpu()) GTEST_SKIP();
    manual_seed(1);
  }
  void TearDown() override { set_num_threads(threads_); }

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(rng_() % (high - low + 1)); }
  Dims pair(int64_t low, int64_t high) { return {between(low, high), between(low, high)}; }

  static Tensor whole_numbers(const Shape& shape) { return floor(rand(shape) * 7) - 3; }

  /// Winograd's method takes these, which are not round numbers, and yet its sums of them are exact.
  static Tensor even_fractions(const Shape& shape) {
    return (floor(rand(shape) * 16) * 2 + 33) / 64 * where(rand(shape) < 0.5, -1, 1);
  }

  /// The result, then the gradient for each input.
  static Tensors run(const Operation& f, Tensors inputs, DType dtype, const std::function<Tensor(const Shape&)>& draw) {
    for (Tensor& x : inputs) x = x.to(dtype).clone().requires_grad_();
    Tensors results{f(inputs)};
    manual_seed(2);
    // A gradient that may be differentiated again goes through the composition in any dtype.
    const bool composes = dtype == float64;
    const Tensor given = draw(results[0].shape()).to(dtype).requires_grad_(composes);
    for (const Tensor& gradient :
         autograd::grad({results[0]}, inputs, {.grad_outputs = {given}, .create_graph = composes}))
      results.push_back(gradient);
    return results;
  }

  static void expect_as_composed(const Operation& f, const Tensors& inputs,
                                 Tensor (*draw)(const Shape&) = whole_numbers) {
    const Tensors got = run(f, inputs, float32, draw);
    const Tensors want = run(f, inputs, float64, draw);
    for (std::size_t i = 0; i < got.size(); ++i)
      if (!allclose(got[i].to(float64), want[i], {.rtol = 0, .atol = 0, .equal_nan = true}))
        fail_test("result " + std::to_string(i) + " differs for input " + to_string(inputs[0].shape()));
  }

  static void expect_same_on_any_threads(const Operation& f, const std::vector<Shape>& shapes) {
    const auto draw = [](const Shape& shape) { return randn(shape); };
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.push_back(draw(shape));
    set_num_threads(1);
    const Tensors alone = run(f, inputs, float32, draw);
    for (const int threads : {2, 5}) {
      set_num_threads(threads);
      const Tensors shared = run(f, inputs, float32, draw);
      for (std::size_t i = 0; i < alone.size(); ++i) expect(equal(alone[i], shared[i]));
    }
  }

 private:
  Rng rng_{7};
  int threads_ = get_num_threads();
};

TEST_F(WindowKernels, ConvolveAsTheCompositionDoes) {
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const bool is_wide = trial % 10 == 0;
    const int64_t groups = between(1, 3);
    const int64_t in = trial % 3 == 0 ? 1 : between(1, is_wide ? 70 : 9);
    const int64_t out = between(1, is_wide ? 320 : trial % 2 == 0 ? 4 : 20);
    const Dims kernel = trial % 7 == 0 ? Dims{1, 1} : pair(1, 4);
    const Dims stride = trial % 4 == 0 ? Dims{1, 1} : pair(1, 4);
    const Dims padding = trial % 14 == 0 ? Dims{0, 0} : pair(0, 4);
    const Dims dilation = trial % 5 == 0 ? pair(1, 3) : Dims{1, 1};
    const auto size = [&](int d, int64_t most) {
      return std::max<int64_t>((kernel[d] - 1) * dilation[d] + 1 - 2 * padding[d], 1) + between(0, most);
    };
    const Tensor x = whole_numbers({between(1, 3), groups * in, size(0, is_wide ? 4 : 14), size(1, is_wide ? 12 : 40)});
    const Tensor weight = whole_numbers({groups * out, in, kernel[0], kernel[1]});
    const auto forward = [&](In t) {
      return conv2d(t[0], t[1], {t.size() > 2 ? t[2] : Tensor(), stride, padding, dilation, groups});
    };
    expect_as_composed(forward,
                       between(0, 1) == 0 ? Tensors{x, weight} : Tensors{x, weight, whole_numbers({groups * out})});
    if (trial % 3 == 2) continue;
    const Dims extra{between(0, std::max(stride[0], dilation[0]) - 1), between(0, stride[1] - 1)};
    const auto transposed = [&](In t) {
      return conv_transpose2d(t[0], t[1], {t[2], stride, padding, extra, groups, dilation});
    };
    const Tensor y = whole_numbers({between(1, 2), groups * out, 2 * padding[0] + between(1, 2), between(9, 19)});
    expect_as_composed(transposed, {y, weight, whole_numbers({groups * in})});
  }
}

TEST_F(WindowKernels, ConvolveManyChannelsBy3x3AsTheCompositionDoes) {
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t groups = between(1, 2);
    const bool is_wide = trial % 4 == 0;
    const int64_t in = between(16, is_wide ? 290 : 40);
    const int64_t out = between(16, is_wide ? 150 : 60);
    const ConvOptions options{.padding = pair(0, 3), .groups = groups};
    const Tensor x = whole_numbers({between(1, 3), groups * in, between(6, 11), between(6, is_wide ? 9 : 37)});
    const auto f = [&](In t) { return conv2d(t[0], t[1], {t[2], 1, options.padding, 1, groups}); };
    const Tensor weight = even_fractions({groups * out, in, 3, 3});
    // A stray filter or two, for the direct method.
    for (int i = 0; i < trial % 3; ++i) weight(between(0, groups * out - 1), between(0, in - 1), i, 1) = 0;
    expect_as_composed(f, {x, weight, whole_numbers({groups * out})}, even_fractions);
  }
}

TEST_F(WindowKernels, ConvolveImagesOfAnyProportionsBy3x3AsTheCompositionDoes) {
  // Several blocks of tiles across, down, and through the batch; the last has blocks that lie in padding alone.
  for (const auto& [batch, height, width, padding] :
       {std::array<int64_t, 4>{1, 7, 141, 1}, {2, 135, 4, 1}, {37, 4, 5, 1}, {1, 30, 30, 0}, {1, 2, 3, 40}}) {
    const auto f = [padding = padding](In t) { return conv2d(t[0], t[1], {t[2], 1, padding}); };
    expect_as_composed(f,
                       {whole_numbers({batch, 17, height, width}), even_fractions({19, 17, 3, 3}), whole_numbers({19})},
                       even_fractions);
  }
}

TEST_F(WindowKernels, SpreadImagesOfOnePlaceAsAProductDoes) {
  const Tensor y = whole_numbers({5, 20, 1, 1});
  const Tensor weight = whole_numbers({20, 9, 4, 3});
  expect(equal(conv_transpose2d(y, weight), matmul(y.flatten(1), weight.flatten(1)).view({5, 9, 4, 3})));
}

TEST_F(WindowKernels, KeepInfinitiesAndNaNsToTheirWindows) {
  for (const auto& [channels, groups] : {std::pair(16, 1), std::pair(3, 1), std::pair(3, 3)}) {
    for (const double flaw : {kInf, kNaN}) {
      for (const int64_t stride : {1, 2}) {
        const Tensor x = whole_numbers({2, channels, 9, 11});
        x(1, 2, 4, 10) = flaw;
        const auto f = [&, groups = groups](In t) { return conv2d(t[0], t[1], {{}, stride, 1, 1, groups}); };
        expect_as_composed(f, {x, even_fractions({channels, channels / groups, 3, 3})}, even_fractions);
      }
    }
  }
}

TEST_F(WindowKernels, RoundManyChannelsBy3x3NoWorseThanASum) {
  const Tensor x = randn({1, 64, 12, 12});
  const Tensor weight = randn({32, 64, 3, 3});
  const Tensor error = conv2d(x, weight) - conv2d(x.to(float64), weight.to(float64));
  // Adding n terms of size 1 one by one rounds sums of about sqrt(n / 2), n times, each by about a fifth of an epsilon.
  const double terms = 64 * 9;
  EXPECT_LT(error.square().mean().sqrt().item<double>(), terms / std::sqrt(2) * FLT_EPSILON / 5);
}

TEST_F(WindowKernels, PoolAsTheCompositionDoes) {
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const Dims kernel = pair(1, 5);
    const MaxPoolOptions options{pair(1, trial % 7 < 2 ? 8 : 4),
                                 {between(0, kernel[0] / 2), between(0, kernel[1] / 2)},
                                 trial % 3 == 0 ? pair(1, 3) : Dims{1, 1},
                                 trial % 2 == 0};
    const auto size = [&](int d, int64_t most) {
      const int64_t least = (kernel[d] - 1) * options.dilation[d] + 1 - 2 * options.padding[d];
      return std::max<int64_t>(least, 1) + between(0, trial % 4 == 0 ? 1 : most);
    };
    Tensor x = whole_numbers({between(1, 2), between(1, 9), size(0, 12), size(1, 70)});
    if (trial % 5 == 0) x = where(x < 2, -kInf, where(rand(x.shape()) < 0.2, kNaN, x));
    expect_as_composed([&](In t) { return max_pool2d(t[0], kernel, options); }, {x});
    const auto indices = [&](const Tensor& t) { return max_pool2d_with_indices(t, kernel, options).indices; };
    expect(equal(indices(x), indices(x.to(float64))));
    expect(allclose(max_pool2d(x, kernel, options), max_pool2d_with_indices(x, kernel, options).values,
                    {.equal_nan = true}));
    if (trial % 3 == 0) continue;
    const AvgPoolOptions average{options.stride, options.padding, options.ceil_mode, true, 4};
    expect_as_composed([&](In t) { return avg_pool2d(t[0], kernel, average); }, {x});
  }
}

TEST_F(WindowKernels, HalveAsTheCompositionDoes) {
  for (int64_t width = 2; width < 70; ++width) {
    Tensor x = whole_numbers({2, 3, between(2, 5), width});
    if (width % 3 == 0) x = where(x < 2, -kInf, where(rand(x.shape()) < 0.2, kNaN, x));
    expect_as_composed([](In t) { return max_pool2d(t[0], 2); }, {x});
    expect(equal(max_pool2d_with_indices(x, 2).indices, max_pool2d_with_indices(x.to(float64), 2).indices));
  }
}

TEST_F(WindowKernels, SumLongStridesAsAFilterOfOnesDoes) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Dims kernel = pair(1, 9);
    const Dims stride{between(1, 9), between(3, 9)};
    const Dims padding{between(0, kernel[0] / 2), between(0, kernel[1] / 2)};
    const Tensor x = whole_numbers({trial == 0 ? 300 : 3, 1, kernel[0] + between(0, 12), kernel[1] + between(0, 30)});
    const auto pool = [&](In t) { return avg_pool2d(t[0], kernel, {stride, padding, false, true, 1}); };
    const auto filter = [&](In t) {
      return conv2d(t[0], t[0].new_ones({1, 1, kernel[0], kernel[1]}), {{}, stride, padding});
    };
    const Tensors got = run(pool, {x}, trial % 2 == 0 ? float32 : float64, whole_numbers);
    const Tensors want = run(filter, {x}, float64, whole_numbers);
    for (std::size_t i = 0; i < got.size(); ++i) expect(equal(got[i].to(float64), want[i]));
  }
}

TEST_F(WindowKernels, PoolChannelsThatLieLastAsTheyDoPlanes) {
  for (int trial = 0; trial < 30; ++trial) {
    const Dims kernel = pair(1, 5);
    const MaxPoolOptions options{pair(2, 3), {between(0, kernel[0] / 2), between(0, kernel[1] / 2)}, 1, trial % 2 == 0};
    Tensor x = whole_numbers({between(1, 3), between(5, 20), between(5, 20), between(16, 70)});
    if (trial % 3 == 0) x = where(x < 2, -kInf, where(rand(x.shape()) < 0.2, kNaN, x));
    x = x.permute({0, 3, 1, 2});
    const auto expect_same = [&](const auto& f) {
      const Tensor y = f(x);
      expect(y.permute({0, 2, 3, 1}).is_contiguous() &&
             allclose(y, f(x.contiguous()), {.rtol = 0, .atol = 0, .equal_nan = true}));
    };
    expect_same([&](const Tensor& t) { return max_pool2d(t, kernel, options); });
    expect_same([&](const Tensor& t) {
      return avg_pool2d(t, kernel, {options.stride, options.padding, options.ceil_mode});
    });
  }
}

TEST_F(WindowKernels, TakeShortcutsAsTheCompositionDoes) {
  // Small planes are pooled as one, and a 1x1 convolution reads whole vectors in place.
  const Tensor x = whole_numbers({3, 8, 8, 6});
  expect_as_composed([](In t) { return max_pool2d(t[0], {2, 3}, {.padding = {0, 1}}); }, {x});
  expect_as_composed([](In t) { return avg_pool2d(t[0], 2, {.stride = {4, 1}}); }, {x});
  // A filter that covers the image is a linear layer.
  expect_as_composed([](In t) { return conv2d(t[0], t[1], {t[2]}); },
                     {x, whole_numbers({5, 8, 8, 6}), whole_numbers({5})});
  expect_as_composed([](In t) { return conv2d(t[0], t[1], {.groups = 2}); }, {x, whole_numbers({10, 4, 1, 1})});
}

TEST_F(WindowKernels, GiveTheSameBitsOnAnyThreads) {
  const auto convolution = [](int64_t stride, int64_t groups) {
    return [=](In t) { return conv2d(t[0], t[1], {t[2], stride, 1, 1, groups}); };
  };
  expect_same_on_any_threads(convolution(1, 1), {{3, 40, 19, 21}, {50, 40, 3, 3}, {50}});
  expect_same_on_any_threads(convolution(1, 1), {{1, 150, 7, 7}, {70, 150, 3, 3}, {70}});
  expect_same_on_any_threads(convolution(2, 1), {{1, 70, 15, 15}, {90, 70, 3, 3}, {90}});
  expect_same_on_any_threads(convolution(2, 2), {{5, 6, 45, 47}, {24, 3, 5, 5}, {24}});
  expect_same_on_any_threads(convolution(2, 24), {{4, 24, 30, 30}, {48, 1, 3, 3}, {48}});
  expect_same_on_any_threads([](In t) { return max_pool2d(t[0], 3, {.stride = 2}); }, {{4, 24, 30, 30}});
  expect_same_on_any_threads([](In t) { return avg_pool2d(t[0], 3, {.stride = 2}); }, {{4, 24, 30, 30}});
}

}  // namespace
}  // namespace plait::test
