// Pending products, their epilogues and the private order: what runs, and that none of it shows.

#include <cstring>
#include <random>

#include <gtest/gtest.h>

#include "fusion/support.hpp"
#include "runtime/packed_weights.hpp"

namespace plait::test {
namespace {

using namespace nn::functional;

class Epilogues : public testing::Test {
 protected:
  Epilogues() { manual_seed(3); }

  Settings settings_{true};
  NoGrad guard_;
};

template <class F>
fusion::Statistics count_result(const F& compute) {
  return count([&] {
    const Tensor y = compute();
    eval(y);
  });
}

Tensor noise(const Shape& shape) {
  Tensor x = randn(shape);
  eval(x);
  return x;
}

/// A convolution and a batch norm in evaluation.
struct Normed {
  Normed(int64_t in, int64_t out, int64_t kernel, int64_t stride = 1, int64_t groups = 1)
      : weight(noise({out, in / groups, kernel, kernel}) / std::sqrt(in / groups * kernel * kernel)),
        mean(noise({out})),
        variance(rand({out}) + 0.5),
        gain(noise({out})),
        shift(noise({out})),
        options{.stride = stride, .padding = kernel / 2, .groups = groups} {
    eval(weight);
  }

  Tensor operator()(const Tensor& x) const {
    return batch_norm(conv2d(x, weight, options), mean, variance, {.weight = gain, .bias = shift});
  }

  Tensor weight, mean, variance, gain, shift;
  ConvOptions options;
};

bool has_same_bits(const Tensor& a, const Tensor& b) {
  const auto x = a.to_vector<float>(), y = b.to_vector<float>();
  return a.shape() == b.shape() && a.strides() == b.strides() &&
         std::memcmp(x.data(), y.data(), x.size() * sizeof(float)) == 0;
}

/// The later calls have their weights packed.
template <class F>
void expect_as_unfused(const F& compute) {
  std::vector<Tensor> wanted;
  {
    const Settings unfused(false, 1);
    wanted = compute();
  }
  drop_packed_weights();
  for (const int threads : {2, 1, 5}) {
    const Settings fused(true, threads);
    const std::vector<Tensor> got = compute();
    for (std::size_t i = got.size(); i-- > 0;)
      ASSERT_TRUE(has_same_bits(got[i], wanted[i])) << "result " << i << " on " << threads << " threads";
  }
}

TEST_F(Epilogues, AResidualBlockIsOneKernelThatPacksOnlyOnce) {
  if (!has_pixel_kernels()) GTEST_SKIP();
  for (const int64_t kernel : {1, 3, 5}) {
    const Normed layer(48, 48, kernel);
    // From planes to planes, a pointwise convolution needs no packing at all.
    const Tensor x =
        noise({2, 48, 20, 20}).to(kernel == 1 ? MemoryFormat::channels_last : MemoryFormat::preserve_format);
    const Tensor skip = noise({2, 48, 20, 20});
    eval(x);
    for (const int64_t packs : {1, 0}) {
      const int64_t before = weights_packed();
      Tensor y = relu(layer(x) + skip);
      EXPECT_TRUE(is_pending(y));
      const fusion::Statistics work = count([&] { eval(y); });
      EXPECT_EQ(work.products, 1);
      EXPECT_EQ(work.programs, 0);
      EXPECT_EQ(weights_packed() - before, packs);
      EXPECT_TRUE(y.is_contiguous());
    }
  }
}

TEST_F(Epilogues, NothingRunsBetweenConvolutions) {
  if (!has_pixel_kernels()) GTEST_SKIP();
  const Normed stem(3, 32, 3), first(32, 64, 3, 2), second(64, 64, 3), shortcut(32, 64, 1, 2), last(64, 64, 1);
  const Tensor images = noise({1, 3, 64, 64});
  const fusion::Statistics work = count_result([&] {
    Tensor x = stem(images).relu_();
    x = max_pool2d(x, 3, {.stride = 2, .padding = 1});
    Tensor y = second(silu(first(x)));
    y += shortcut(x);
    y.relu_();
    return last(y) + y;
  });
  EXPECT_EQ(work.products, 5);
  EXPECT_EQ(work.programs, 0);
}

TEST_F(Epilogues, AnInvertedResidualRunsInBandsAsOneKernel) {
  if (!has_pixel_kernels()) GTEST_SKIP();
  const Normed expand(16, 96, 1), filter(96, 96, 3, 1, 96), project(96, 16, 1);
  const Tensor x = noise({2, 16, 60, 50});
  const fusion::Statistics work = count([&] {
    Tensor y = relu6(expand(x));
    y = hardswish(filter(y));
    y = project(y) + x;
    eval(y);
  });
  EXPECT_EQ(work.products, 1);
  EXPECT_EQ(work.programs, 0);
}

TEST_F(Epilogues, BandsHaveTheBitsOfWholeLayers) {
  std::mt19937 rng(5);
  const auto pick = [&](std::initializer_list<int64_t> choices) { return choices.begin()[rng() % choices.size()]; };
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const int64_t in = pick({3, 16, 24}), wide = pick({40, 96, 150}), images = pick({1, 3, 40});
    const int64_t height = images > 3 ? pick({9, 14}) : pick({3, 61, 90});
    const Tensor x = noise({images, in, height, 9000 / images / height + pick({0, 5})});
    Normed expand(in, wide, pick({1, 1, 3}), pick({1, 1, 1, 2})),
        filter(wide, wide, pick({2, 3, 5}), pick({1, 1, 2, 3}), wide);
    const int64_t dilation = pick({1, 1, 2});
    filter.options.dilation = dilation;
    filter.options.padding = filter.weight.size(2) / 2 * dilation + pick({0, 0, 1, 6});
    const Normed project(wide, pick({16, 24, 40}), 1, pick({1, 1, 2})), again(wide, wide, 3, 1, wide);
    const Tensor noisy = noise(expand(x).shape()).to(MemoryFormat::channels_last), line = noise({noisy.size(3)});
    const int64_t way = pick({0, 1, 2, 3, 4, 5, 6});
    if (trial % 9 == 0) x.flatten()[77].fill_(INFINITY);
    expect_as_unfused([&] {
      std::vector<Tensor> kept;
      Tensor y = expand(x);
      if (way == 0) kept.push_back(y);
      y = way == 1   ? y + noisy
          : way == 2 ? y * line
          : way == 3 ? (y * line + x.select(1, 0).mean({1, 2}).view({-1, 1, 1, 1}))
                     : silu(y);
      if (way == 4) y = y + again(y);
      y = hardswish(filter(y));
      y = project(y);
      if (way == 5) y = y.to(MemoryFormat::channels_last);
      kept.push_back(std::exchange(y, {}).nan_to_num());
      if (way == 0) kept[0] = kept[0].nan_to_num();
      return kept;
    });
  }
}

TEST_F(Epilogues, ALinearLayerTakesItsActivationAndItsResidual) {
  const Tensor x = noise({4, 40, 96}), up = noise({200, 96}), down = noise({96, 200}), bias = noise({200});
  const fusion::Statistics work = count_result([&] { return x + linear(gelu(linear(x, up, bias)), down); });
  EXPECT_EQ(work.products, 2);
  EXPECT_EQ(work.programs, 0);
}

TEST_F(Epilogues, AProductIsComputedOnceHoweverOftenItIsUsed) {
  const Tensor a = noise({200, 64}), b = noise({64, 100});
  const fusion::Statistics work = count([&] {
    const Tensor y = matmul(a, b);
    eval(relu(y));
    eval(sigmoid(y));
    eval(y.sum(0));
    eval(y);
  });
  EXPECT_EQ(work.products, 1);
  EXPECT_EQ(count([&] { static_cast<void>(matmul(a, b)); }).products, 0);
}

TEST_F(Epilogues, AProductReadsItsOperandsAsTheyWereAtTheCall) {
  const Tensor x = ones({1, 32, 24, 24}), weight = ones({32, 32, 1, 1}), bias = ones({32});
  const Tensor a = ones({128, 64}), b = ones({64, 128});
  const Tensor first = conv2d(x, weight, {.bias = bias}) + 1;
  x.fill_(2);
  const Tensor second = conv2d(x, weight, {.bias = bias}), hidden = conv2d(second, weight);
  bias.zero_();
  second.mul_(3);
  weight.zero_();
  const Tensor product = matmul(a, b) * 2;
  b.data<float>()[0] = 100;
  EXPECT_TRUE(holds(first, [](int64_t) { return 34; }));
  EXPECT_TRUE(holds(hidden, [](int64_t) { return 65 * 32; }));
  EXPECT_TRUE(holds(second, [](int64_t) { return 65 * 3; }));
  EXPECT_TRUE(holds(product, [](int64_t) { return 128; }));
}

TEST_F(Epilogues, AWriteThatWaitsIsSeenThroughViewsAndNotByEarlierReaders) {
  const Tensor y = matmul(ones({128, 64}), ones({64, 128})), view = y.t()[3], earlier = y + 1;
  y.mul_(2).sub_(8);
  EXPECT_TRUE(is_pending(y));
  EXPECT_TRUE(holds(view, [](int64_t) { return 120; }));
  EXPECT_TRUE(holds(earlier, [](int64_t) { return 65; }));
}

TEST_F(Epilogues, AWriteThatWaitsStillSpoilsASavedValue) {
  const GradMode recording(true);
  const Tensor weight = ones({64, 128}).requires_grad_();
  const Tensor y = matmul(ones({128, 64}), weight), loss = sin(y);
  y.detach().add_(1);
  EXPECT_THROW(loss.sum().backward(), AutogradError);
}

TEST_F(Epilogues, SumsOverPixelsHaveTheBitsOfSumsOverPlanes) {
  const Normed layer(16, 40, 1);
  for (const Shape& places :
       std::vector<Shape>{{3, 5}, {4, 4}, {7, 7}, {8, 8}, {9, 14}, {16, 17}, {56, 56}, {3, 150}, {127, 129}}) {
    const Tensor x = noise({15, 16, places[0], places[1]});
    expect_as_unfused([&] {
      return std::vector{layer(x).mean({2, 3}), relu(layer(x)).sum(3), layer(x).sum(), layer(x).sum(1),
                         layer(x).var({2, 3})};
    });
  }
}

TEST_F(Epilogues, SignedZerosAndNaNsPassAsInUnfusedCode) {
  const Tensor weight = noise({32, 16, 1, 1}), x = noise({1, 16, 24, 24});
  x.select(3, 2).fill_(NAN);
  x.select(2, 5).zero_();
  x.select(2, 7).select(1, 0).fill_(INFINITY);
  const Normed after(32, 32, 1);
  expect_as_unfused([&] {
    const auto y = [&] { return conv2d(x, weight) * -1; };
    std::vector<Tensor> results;
    for (const Tensor& each : {relu(y()), relu6(y()), minimum(y(), 0), maximum(y(), -0.0), maximum(y(), NAN)}) {
      eval(after(each));
      results.push_back(each.nan_to_num({.nan = 7}));
    }
    results.push_back(avg_pool2d(y(), 3, {.stride = 1, .padding = 1}).nan_to_num({.nan = 7}));
    results.push_back(avg_pool2d(y(), {1, 2}).nan_to_num({.nan = 7}));
    results.push_back(max_pool2d(y(), 3, {.stride = 2, .padding = 1}).nan_to_num({.nan = 7}));
    return results;
  });
}

TEST_F(Epilogues, RecordingGradientsChangesNoBit) {
  const Normed layers[] = {{3, 24, 5, 2}, {24, 300, 1}, {300, 300, 3, 1, 300}, {300, 32, 1, 2}, {32, 48, 3}};
  const Tensor x = noise({3, 3, 41, 37}), bias = noise({300}), head = noise({700, 48 * 110}), other = noise({700, 500});
  const auto network = [&](bool is_recorded) {
    const GradMode mode(is_recorded);
    Tensor y = x.detach().requires_grad_();
    for (const Normed& layer : layers) {
      ConvOptions options = layer.options;
      options.bias = bias.narrow(0, 0, layer.weight.size(0));
      y = silu(conv2d(y, layer.weight, options));
    }
    return matmul(linear(y.flatten(1).repeat({3, 1}), head).repeat({4, 1}), other.detach().requires_grad_());
  };
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(has_same_bits(network(false), network(true)));
}

/// A seeded program of layers, activations, views and writes, which keeps some of its values.
class RandomNetwork {
 public:
  explicit RandomNetwork(unsigned seed) : rng_(seed) {}

  std::vector<Tensor> on_images() {
    Tensor x = draw({between(1, 3), pick({3, 16, 20}), between(16, 44), between(16, 44)});
    if (between(0, 3) == 0) x = x.to(MemoryFormat::channels_last);
    for (int layer = 0; layer < 6; ++layer) {
      const Tensor before = x;
      x = convolved(x);
      for (int64_t step = between(0, 4); step > 0; --step) x = mapped(x, 1);
      if (x.shape() == before.shape()) x = between(0, 1) == 0 ? x + before : x.add_(before);
      x = rearranged(x);
    }
    kept_.push_back(x);
    return kept_;
  }

  std::vector<Tensor> on_tokens() {
    Tensor x = draw({between(1, 4), between(8, 150), between(16, 300)});
    for (int layer = 0; layer < 4; ++layer) {
      const Tensor before = x;
      const int64_t width = between(0, 1) == 0 ? x.size(-1) : 4 * between(4, 150);
      const Tensor weight = draw({width, x.size(-1)}, 1 / std::sqrt(x.size(-1)));
      const int64_t way = between(0, 3);
      x = way == 0 ? matmul(x, weight.t()) : linear(x, weight, way == 1 ? Tensor() : draw({width}));
      if (way == 3) x = silu(x) * linear(before, weight);
      if (width % 4 == 0 && between(0, 3) == 0) x = (x.unflatten(-1, {4, -1}) * draw({width / 4})).flatten(-2);
      for (int64_t step = between(0, 4); step > 0; --step) x = mapped(x, 2);
      if (x.shape() == before.shape()) x = before + x;
    }
    kept_.push_back(x);
    return kept_;
  }

  /// Starts the same program again, with the same operands.
  RandomNetwork& rewind(unsigned seed) {
    rng_.seed(seed);
    next_ = 0;
    kept_.clear();
    return *this;
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(rng_() % (high - low + 1)); }
  int64_t pick(std::initializer_list<int64_t> choices) { return choices.begin()[rng_() % choices.size()]; }

  Tensor draw(const Shape& shape, double scale = 1) {
    if (next_ == drawn_.size()) eval(drawn_.emplace_back(randn(shape) * scale));
    return drawn_[next_++];
  }

  Tensor convolved(const Tensor& x) {
    const int64_t in = x.size(1), way = between(0, 3), kernel = way == 0 ? 1 : pick({1, 3, 3, 5});
    const int64_t groups = way == 1 ? in : way == 2 && in % 2 == 0 ? 2 : 1;
    const int64_t out = way == 1 || between(0, 2) == 0 ? in : groups * pick({16, 24, 40, 64, 100});
    const Tensor weight = draw({out, in / groups, kernel, kernel}, 1 / std::sqrt(in / groups * kernel * kernel));
    const Tensor bias = between(0, 1) == 0 ? draw({out}) : Tensor();
    return conv2d(x, weight, {bias, x.size(2) > 12 ? pick({1, 1, 1, 2}) : 1, kernel / 2, 1, groups});
  }

  Tensor mapped(const Tensor& x, int64_t channel_dim) {
    Shape row{x.size(channel_dim)};
    row.resize(x.ndim() - channel_dim, 1);
    switch (between(0, 15)) {
      case 0: return relu(x);
      case 1: return x.clamp_(-1, 2);
      case 2: return (x - draw(row)) * draw(row) + draw(row);
      case 3: return silu(x);
      case 4: return gelu(x);
      case 5: return hardswish(x);
      case 6: return tanh(x).mul_(2);
      case 7: return x + draw(x.shape());
      case 8: return 1 - x * draw({x.size(-1)});
      case 9: return x * sigmoid(x.mean(-1, true));
      case 10: return x.to(bfloat16).to(float32);
      case 11: return where(x > 0, x, x.to(float64) / 3).to(float32);
      case 12: return x.add_(draw(row));
      case 13: return kept_.emplace_back(x) * 0.5;
      case 14: return kept_.emplace_back(x * 3), x - 1;
      default: return x * x / (1 + abs(x));
    }
  }

  Tensor rearranged(const Tensor& x) {
    switch (between(0, 13)) {
      case 0: return x.size(2) < 8 || x.size(3) < 8 ? x : max_pool2d(x, 3, {.stride = 2, .padding = 1});
      case 1: return x.size(2) < 8 || x.size(3) < 8 ? x : avg_pool2d(x, 2);
      case 9: return avg_pool2d(x, 3, {.stride = 1, .padding = 1}) + max_pool2d(x, 3, {.stride = 1, .padding = 1});
      case 2: return x * sigmoid(x.mean({2, 3}, true));
      case 3: return x.size(1) > 64 ? x.narrow(1, 8, 32) : cat({x, x * 2}, 1);
      case 4: return layer_norm(x.permute(0, 2, 3, 1), {x.size(1)}).permute(0, 3, 1, 2);
      case 5: return x.transpose(2, 3);
      case 6: return kept_.emplace_back(x.flatten(1) + 1), x;
      case 7: return x.select(1, 0).fill_(1), x;
      case 8: return x.size(2) < 8 ? x : x.narrow(2, 1, x.size(2) - 2) + 1;
      default: return x;
    }
  }

  std::mt19937 rng_;
  std::vector<Tensor> drawn_, kept_;
  std::size_t next_ = 0;
};

TEST_F(Epilogues, RandomNetworksHaveTheBitsOfUnfusedCode) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNetwork network(seed);
    expect_as_unfused(
        [&] { return seed % 3 == 0 ? network.rewind(seed).on_tokens() : network.rewind(seed).on_images(); });
  }
}

}  // namespace
}  // namespace plait::test
