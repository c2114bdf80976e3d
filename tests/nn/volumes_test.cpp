// The C++ layers over sequences and volumes. tests/python/test_volumes.py checks the values of their functions.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

TEST(Volumes, ConvolutionsCountTheirTaps) {
  const nn::Conv3d layer(2, 1, 3, {.padding = 1, .bias = false});
  nn::init::ones_(layer.weight);
  const Tensor y = layer(ones({2, 3, 3, 3}));
  EXPECT_EQ(y.max().item<float>(), 54);
  EXPECT_EQ(y.min().item<float>(), 16);
}

TEST(Volumes, AnOutputSizeChoosesTheOutputPadding) {
  const nn::ConvTranspose3d layer(1, 2, 3, {.stride = 2});
  const Tensor x = ones({1, 1, 2, 2, 2});
  EXPECT_EQ(layer(x).shape(), (Shape{1, 2, 5, 5, 5}));
  EXPECT_EQ(layer.forward(x, {5, 6, 5}).shape(), (Shape{1, 2, 5, 6, 5}));
  EXPECT_THROW(static_cast<void>(layer.forward(x, {5, 7, 5})), ValueError);
  EXPECT_EQ(nn::ConvTranspose1d(1, 2, 3, {.stride = 2}).forward(ones({1, 2}), 6).shape(), (Shape{2, 6}));
}

TEST(Volumes, UnpoolingPutsMaximaBack) {
  const auto [values, indices] = nn::functional::max_pool1d_with_indices(tensor({{1., 3., 4., 2., 9.}}), 2);
  EXPECT_TRUE(equal(nn::MaxUnpool1d(2)(values, indices, 5), tensor({{0., 3., 4., 0., 0.}})));
}

TEST(Volumes, PoolsGiveTheirSizes) {
  const Tensor x = ones({2, 6, 6, 6});
  const nn::Sequential pools{nn::ReplicationPad3d(1),
                             nn::MaxPool3d(2, {.stride = 1}),
                             nn::FractionalMaxPool3d(2, {.output_size = 5}),
                             nn::AdaptiveMaxPool3d(4),
                             nn::LPPool3d(3, 2),
                             nn::AvgPool3d(2)};
  EXPECT_TRUE(allclose(pools(x), full({2, 1, 1, 1}, 2.)));
}

TEST(Volumes, AnInstanceNormEvaluatesByItsRunningStatistics) {
  const nn::InstanceNorm1d layer(1, {.eps = 0, .momentum = 1, .track_running_stats = true});
  EXPECT_TRUE(allclose(layer(tensor({{1., 5.}})), tensor({{-1., 1.}})));
  EXPECT_EQ(layer.running_var.item<float>(), 8);
  layer.eval();
  EXPECT_TRUE(allclose(layer(tensor({{3., 7.}})), tensor({{0., 1.4142136}})));
}

TEST(Volumes, ChannelsAreDroppedOnlyInTraining) {
  const nn::Dropout3d layer(1);
  const Tensor x = ones({2, 2, 2, 2});
  EXPECT_EQ(layer(x).sum().item<float>(), 0);
  layer.eval();
  EXPECT_TRUE(layer(x).is_same(x));
}

}  // namespace
}  // namespace plait::test
