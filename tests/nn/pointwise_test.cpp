// The C++ spellings of the rarer elementwise functions, activations and losses. tests/python has their accuracy.

#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

TEST(Pointwise, LeavesTheStandardFunctionsToNumbers) {
  // As a user might.
  using namespace std;    // NOLINT(google-build-using-namespace)
  using namespace plait;  // NOLINT(google-build-using-namespace)
  EXPECT_EQ(hypot(3, 4), 5);
  EXPECT_EQ(exp2(3), 8);
  EXPECT_EQ(hypot(tensor({3.0}), 4).item<double>(), 5);
}

namespace plait::test {
namespace {

TEST(Pointwise, SplitsAndJoinsFloatingNumbers) {
  const Tensor x = tensor({12.0, -0.125});
  const auto [mantissa, exponent] = frexp(x);
  EXPECT_TRUE(equal(mantissa, tensor({0.75, -0.5})));
  EXPECT_TRUE(equal(exponent, tensor({4, -2})));
  EXPECT_TRUE(equal(mantissa.ldexp_(exponent), x));
}

TEST(Pointwise, LayersKeepTheirOptions) {
  const Tensor x = tensor({-4.0, 2.0});
  EXPECT_TRUE(equal(nn::Hardtanh(-3, 1)(x), tensor({-3.0, 1.0})));
  EXPECT_TRUE(equal(nn::PReLU(1, {.init = 0.5})(x), tensor({-2.0, 2.0})));
  EXPECT_TRUE(equal(nn::RReLU(0.25, 0.25)(x), tensor({-1.0, 2.0})));
  EXPECT_EQ(nn::HuberLoss({.reduction = "sum", .delta = 2})(x, zeros({2})).item<double>(), 8);
  const nn::MarginRankingLoss ranking({.margin = 1, .reduction = std::string("none")});
  EXPECT_TRUE(equal(ranking(x, zeros({2}), ones({2})), tensor({5.0, 0.0})));
  const nn::TripletMarginWithDistanceLoss triplet(
      {.distance_function = [](const Tensor& a, const Tensor& b) { return abs(a - b); }});
  EXPECT_EQ(triplet(x, -x, x).item<double>(), 7);
}

TEST(Pointwise, AdaptiveSoftmaxGivesProbabilities) {
  const nn::AdaptiveLogSoftmaxWithLoss layer(8, 10, {3, 6}, {.div_value = 2});
  EXPECT_EQ(layer.parameters().size(), 5);
  const Tensor x = randn({4, 8}), target = tensor({0, 9, 3, 6});
  const Tensor all_classes = layer.log_prob(x);
  EXPECT_TRUE(allclose(all_classes.exp().sum(1), ones({4})));
  EXPECT_TRUE(allclose(layer(x, target).loss, nn::functional::nll_loss(all_classes, target)));
  EXPECT_TRUE(equal(layer.predict(x), all_classes.argmax(1)));
}

TEST(Pointwise, LinearCrossEntropyIsItsTwoParts) {
  const nn::LinearCrossEntropyLoss layer(8, 5, {.bias = true});
  const Tensor x = randn({3, 8}), target = tensor({0, 4, 2});
  EXPECT_TRUE(allclose(layer(x, target), cross_entropy(layer.linear(x), target)));
  const nn::LinearCrossEntropyLoss chunked(8, 5, {.batch_chunk_size = 2});
  EXPECT_TRUE(allclose(chunked(x, target), cross_entropy(chunked.linear(x), target)));
}

}  // namespace
}  // namespace plait::test
