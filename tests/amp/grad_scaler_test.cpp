#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

using amp::GradScaler;

/// One iteration in which every element of `w` has the gradient `slope`.
bool iterate(GradScaler& scaler, optim::Optimizer& optimizer, const Tensor& w, const Operand& slope) {
  optimizer.zero_grad();
  scaler.scale(mul(w, slope).sum()).backward();
  const bool has_stepped = scaler.step(optimizer);
  scaler.update();
  return has_stepped;
}

TEST(GradScaler, SkipsOverflowsAndGrowsAfterARunWithout) {
  const Tensor w = zeros({3}, {.requires_grad = true});
  optim::SGD optimizer({w, zeros({2}, {.requires_grad = true})}, {.lr = 1});
  GradScaler scaler({.init_scale = 16, .growth_factor = 4, .growth_interval = 2});
  for (const auto& [slope, scale] :
       {std::pair<double, double>{1, 16}, {INFINITY, 8}, {1, 8}, {1, 32}, {NAN, 16}, {-1e38, 8}}) {
    expect(iterate(scaler, optimizer, w, slope) == (slope == 1));
    expect(scaler.get_scale() == scale);
  }
  expect_filled(w, float32, {3}, -3);
}

TEST(GradScaler, OnlyAnElementCountsAsAnOverflow) {
  const Tensor w = zeros({20001}, {.requires_grad = true});
  optim::SGD optimizer({w}, {.lr = 0});
  GradScaler scaler({.init_scale = 0x1p127, .growth_interval = 1});
  const Tensor slopes = ones({20001});
  expect(iterate(scaler, optimizer, w, slopes) && scaler.get_scale() == 0x1p127);
  slopes.select(0, -1).fill_(2);
  expect(!iterate(scaler, optimizer, w, slopes) && scaler.get_scale() == 0x1p126);
}

TEST(GradScaler, RescuesAGradientThatFloat16WouldLose) {
  for (const bool enabled : {false, true}) {
    const Tensor w = ones({1, 1}, {.requires_grad = true});
    optim::SGD optimizer({w}, {.lr = 0x1p30});
    GradScaler scaler({.enabled = enabled});
    const Autocast mixed(test_device(), {float16});
    scaler.scale(matmul(w, ones({1, 1})).to(float32) * 0x1p-30).backward();
    scaler.unscale_(optimizer);
    expect_elements(w.grad(), {enabled ? 0x1p-30 : 0});
    expect(scaler.step(optimizer));
    expect_elements(w, {enabled ? 0. : 1.});
  }
}

TEST(GradScaler, RefusesMisuse) {
  const Tensor w = ones({1}, {.requires_grad = true}), narrow = ones({1}, {.dtype = float16, .requires_grad = true});
  optim::SGD optimizer({w}), with_narrow({w, narrow}), idle({ones({1}, {.requires_grad = true})});
  GradScaler scaler({.init_scale = 2});
  EXPECT_ERROR(AutogradError, scaler.step(optimizer), "scale(loss)");
  scaler.scale(w + narrow).backward();
  EXPECT_ERROR(AutogradError, scaler.update(), "update()");
  EXPECT_ERROR(ValueError, scaler.unscale_(with_narrow), "float16");
  expect_elements(w.grad(), {2});
  EXPECT_ERROR(AutogradError, scaler.step(idle), "no gradients");
  scaler.unscale_(optimizer);
  EXPECT_ERROR(AutogradError, scaler.unscale_(optimizer), "already");
  scaler.step(optimizer);
  EXPECT_ERROR(AutogradError, scaler.unscale_(optimizer), "after step()");
  EXPECT_ERROR(AutogradError, scaler.step(optimizer), "already");
  EXPECT_ERROR(ValueError, scaler.update(NAN), "scale");
  EXPECT_ERROR(ValueError, GradScaler({.growth_factor = 1}), "growth_factor");
  EXPECT_ERROR(ValueError, GradScaler({.backoff_factor = 1}), "backoff_factor");
}

TEST(GradScaler, ResumesFromACheckpoint) {
  const Tensor w = zeros({3}, {.requires_grad = true});
  optim::SGD optimizer({w});
  GradScaler first({.init_scale = 4, .growth_factor = 8, .growth_interval = 2}), second;
  iterate(first, optimizer, w, 1);
  Checkpoint state{{"scaler", first.state_dict()}};
  second.load_state_dict(state["scaler"]);
  iterate(second, optimizer, w, 1);
  state["scaler"].erase("_growth_tracker");
  EXPECT_ERROR(ValueError, second.load_state_dict(state["scaler"]), "_growth_tracker");
  EXPECT_ERROR(ValueError, second.load_state_dict(GradScaler({.enabled = false}).state_dict()), "not enabled");
  expect(second.get_scale() == 32);
}

}  // namespace
}  // namespace plait::test
