// The kernels for inference beside the composition, which float64 takes. The inputs are small whole numbers or short
// fractions, so every order of summing gives the same result, and any difference is a fault.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

class InferenceKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (on_gpu()) GTEST_SKIP();
    manual_seed(1);
  }

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(rng_() % (high - low + 1)); }
  Dims pair(int64_t low, int64_t high) { return {between(low, high), between(low, high)}; }

  static Tensor small_wholes(const Shape& shape) { return floor(rand(shape) * 7) - 3; }
  /// Winograd's method takes these.
  static Tensor short_fractions(const Shape& shape) {
    return (floor(rand(shape) * 16) * 2 + 33) / 64 * where(rand(shape) < 0.5, -1, 1);
  }

  /// `x` as it is, with its channels last, or as a part of a larger tensor that has them so.
  Tensor in_some_layout(const Tensor& x) {
    const int64_t way = between(0, 3);
    if (way < 2) return way == 0 ? x : x.to(MemoryFormat::channels_last);
    const int64_t dim = way == 2 ? 3 : 1;
    return cat({x, x}, dim).to(MemoryFormat::channels_last).narrow(dim, x.size(dim), x.size(dim));
  }

  static void expect_exact(const Tensor& got, const Tensor& want) {
    EXPECT_TRUE(allclose(got.to(float64), want, {.rtol = 0, .atol = 0, .equal_nan = true})) << to_string(got.shape());
  }

  static void expect_exact_convolution(const Tensor& x, const Tensor& weight, ConvOptions options) {
    const Tensor got = conv2d(x, weight, options);
    if (options.bias.defined()) options.bias = options.bias.to(float64);
    expect_exact(got, conv2d(x.to(float64), weight.to(float64), options));
  }

 private:
  Rng rng_{11};
};

TEST_F(InferenceKernels, ConvolveAsTheCompositionDoes) {
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const bool is_depthwise = trial % 4 == 0;
    const int64_t groups = is_depthwise ? between(16, 150) : trial % 5 == 0 ? between(2, 3) : 1;
    const int64_t in = is_depthwise ? 1 : trial % 7 == 0 ? 3 : between(1, trial % 9 == 0 ? 300 : 40);
    const int64_t out = is_depthwise ? 1 : between(16, 140);
    const Dims kernel = trial % 6 == 1 ? Dims{1, 1} : trial % 19 == 0 ? pair(8, 10) : pair(1, 5);
    const Dims stride = trial % 3 == 1 ? Dims{1, 1} : pair(1, 3);
    const Dims padding = trial % 12 < 3 ? Dims{0, 0} : pair(0, 4);
    const Dims dilation = trial % 5 == 2 ? pair(1, 3) : Dims{1, 1};
    const auto size = [&](int d) {
      return std::max<int64_t>((kernel[d] - 1) * dilation[d] + 1 - 2 * padding[d], 1) + between(0, 20);
    };
    const Tensor x = small_wholes({between(1, 3), groups * in, size(0), size(1)});
    const Tensor weight = small_wholes({groups * out, in, kernel[0], kernel[1]});
    const Tensor bias = trial % 2 == 0 ? small_wholes({groups * out}) : Tensor();
    expect_exact_convolution(in_some_layout(x), in_some_layout(weight), {bias, stride, padding, dilation, groups});
  }
}

TEST_F(InferenceKernels, WinogradsMethodIsExactWithStraysAndInfinities) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t in = between(16, trial % 10 == 0 ? 300 : 50), out = between(16, 140);
    const Tensor x = small_wholes({between(1, 3), in, between(6, 30), between(6, 30)});
    Tensor weight = short_fractions({out, in, 3, 3});
    if (trial % 3 == 0) weight = where(rand(weight.shape()) < 0.0005, 0, weight);
    if (trial % 7 == 0) x.flatten()[between(0, x.numel() - 1)].fill_(INFINITY);
    expect_exact_convolution(in_some_layout(x), trial % 4 == 0 ? weight.to(MemoryFormat::channels_last) : weight,
                             {.bias = small_wholes({out}), .padding = pair(0, 2)});
  }
}

TEST_F(InferenceKernels, AChannelWithOneTapIsNotDrownedByItsNeighbours) {
  const Tensor x = small_wholes({1, 32, 12, 12}), weight = short_fractions({32, 32, 3, 3});
  weight.select(1, 4).zero_().select(2, 1).select(1, 1).fill_(1);
  x.select(1, 4).select(2, 6).select(1, 6).fill_(1 << 30);
  const Tensor y = conv2d(x, weight), wide = conv2d(x.to(float64), weight.to(float64));
  expect_exact(y.select(2, 4), wide.select(2, 4));
}

TEST_F(InferenceKernels, SequencesAndImagesWithNoBatchAreConvolvedToo) {
  const Tensor x = small_wholes({2, 24, 3000}), first = small_wholes({40, 24, 5}), second = small_wholes({40, 1, 31});
  const auto network = [&](DType dtype) {
    const Tensor y = relu(conv1d(x.to(dtype), first.to(dtype), {.padding = "same", .dilation = 2}));
    return conv1d(y, second.to(dtype), {.stride = 2, .padding = 15, .groups = 40});
  };
  expect_exact(network(float32), network(float64));
  expect_exact_convolution(small_wholes({20, 30, 30}), small_wholes({33, 20, 2, 2}), {.padding = "same"});
}

TEST_F(InferenceKernels, LinearLayersAreExactBeforeAndAfterPacking) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t in = between(1, 700), out = between(14, 400);
    const Tensor x = small_wholes({between(6, 300), in + 3}).narrow(1, 1, in), bias = small_wholes({out});
    const Tensor weight = trial % 2 == 0 ? small_wholes({out, in}) : small_wholes({in, out}).t();
    const Tensor want = relu(linear(x.to(float64), weight.to(float64), bias.to(float64)));
    for (int call = 0; call < 3; ++call) expect_exact(relu(linear(x, weight, bias)), want);
  }
}

}  // namespace
}  // namespace plait::test
