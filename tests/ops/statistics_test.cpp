// The C++ spellings of the statistics and the draws, on any device. tests/python checks their values at length.

#include <cmath>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

using Floats = std::vector<float>;
using Places = std::vector<std::int64_t>;

Tensor digits() { return tensor({3.F, 1.F, 4.F, 1.F, 5.F}); }

TEST(Statistics, PairsUnpack) {
  const auto [least, largest] = digits().aminmax();
  EXPECT_EQ(stack({least, largest}).to_vector<float>(), (Floats{1, 5}));
  const auto [variance, centre] = var_mean(digits(), 0, {.correction = 0});
  EXPECT_NEAR(variance.item<double>(), 2.56, 1e-5);
  EXPECT_NEAR(centre.item<double>(), 2.8, 1e-5);
  const auto [counts, edges] = digits().histogram(2, {.range = {0, 4}});
  EXPECT_EQ(counts.to_vector<float>(), (Floats{2, 2}));
  EXPECT_EQ(edges.to_vector<float>(), (Floats{0, 2, 4}));
  EXPECT_EQ(histogramdd(digits().unsqueeze(1), {2}).first.to_vector<float>(), (Floats{2, 3}));
}

TEST(Statistics, ScansAndRanks) {
  EXPECT_EQ(digits().cummin(0).indices.to_vector<std::int64_t>(), (Places{0, 1, 1, 3, 3}));
  EXPECT_EQ(digits().mode().indices.item<int>(), 3);
  EXPECT_EQ(digits().kthvalue(4).values.item<float>(), 4);
  EXPECT_EQ(digits().cumsum_(0).to_vector<float>(), (Floats{3, 4, 8, 9, 14}));
  EXPECT_NEAR(digits().log().logcumsumexp(0)[4].item<double>(), std::log(14), 1e-5);
  EXPECT_EQ(unique_consecutive_all(digits() > 0).counts.item<int>(), 5);
}

TEST(Statistics, OptionsTakeTensors) {
  EXPECT_EQ(trapezoid(digits(), {.dx = 2}).item<float>(), 20);
  EXPECT_EQ(gradient(digits(), {.spacing = {0.5}})[0].to_vector<float>(), (Floats{-4, 1, 0, 1, 8}));
  EXPECT_EQ(gradient(digits(), {.spacing = {arange(5)}})[0].to_vector<float>(), (Floats{-2, 0.5, 0, 0.5, 4}));
  EXPECT_NEAR(cov(digits(), {.fweights = tensor({1, 1, 0, 0, 0})}).item<double>(), 2, 1e-5);
}

TEST(Statistics, BilinearLayer) {
  const nn::Bilinear layer(5, 5, 1, {.bias = false});
  layer.weight.detach().fill_(1);
  EXPECT_EQ(layer(digits(), digits()).item<float>(), 196);
}

TEST(Statistics, DrawsHaveTheirMeans) {
  constexpr std::int64_t kCount = 2000;
  const GeneratorOption seeded{Generator(5)};
  const auto expect_mean = [](const Tensor& draws, double expected, double variance) {
    EXPECT_NEAR(draws.mean().item<double>(), expected, 5 * std::sqrt(variance / kCount));
  };
  expect_mean(empty({kCount}).exponential_(4, seeded), 0.25, 0.0625);
  expect_mean(empty({kCount}).random_(3, seeded), 1, 2.0 / 3);
  expect_mean(bernoulli(empty({kCount}), 0.25, seeded), 0.25, 0.1875);
  expect_mean(poisson(full({kCount}, 30.0), seeded), 30, 30);
  expect_mean(standard_gamma(full({kCount}, 0.5), seeded), 0.5, 0.5);
}

}  // namespace
}  // namespace plait::test
