#pragma once

// Schedules whose rate goes up as well as down. They set the rate, whatever it was, and so are not for chaining.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

struct CosineAnnealingWarmRestartsOptions {
  std::int64_t t_mult = 1;
  double eta_min = 0;
};

/// Takes the rate down half a cosine in `t_0` epochs, and starts again, each time for `t_mult` times as long.
class PLAIT_API CosineAnnealingWarmRestarts : public LRScheduler {
 public:
  CosineAnnealingWarmRestarts(Optimizer& optimizer, std::int64_t t_0, CosineAnnealingWarmRestartsOptions options = {});
  [[nodiscard]] TensorDict state_dict() const override;
};

struct CyclicLROptions {
  std::int64_t step_size_up = 2000;
  /// By default the same.
  std::optional<std::int64_t> step_size_down = {};
  /// The peaks stay with "triangular", halve with "triangular2", and shrink by `gamma` each step with "exp_range".
  std::string mode = "triangular";
  double gamma = 1;
  /// In place of `mode`: the height of the peaks, by the "cycle" or the "iterations", as `scale_mode` says.
  std::function<double(double)> scale_fn = {};
  std::string scale_mode = "cycle";
  bool cycle_momentum = true;
  double base_momentum = 0.8;
  double max_momentum = 0.9;
};

/// Takes the rate from `base_lr` to `max_lr` and back in straight lines, again and again, and the momentum or the first
/// of the betas the other way.
class PLAIT_API CyclicLR : public LRScheduler {
 public:
  CyclicLR(Optimizer& optimizer, double base_lr, double max_lr, const CyclicLROptions& options = {});
};

struct OneCycleLROptions {
  /// The fraction of the steps in which the rate rises.
  double pct_start = 0.3;
  /// "cos" or "linear".
  std::string anneal_strategy = "cos";
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  /// The first rate is `max_lr` over this.
  double div_factor = 25;
  /// The last rate is the first over this.
  double final_div_factor = 1e4;
  /// Comes back to the first rate as quickly as it rose, before going on down.
  bool three_phase = false;
};

/// Takes the rate up to `max_lr` and then far down, once, and the momentum or the first of the betas the other way.
/// Going beyond `total_steps` is a ValueError.
class PLAIT_API OneCycleLR : public LRScheduler {
 public:
  OneCycleLR(Optimizer& optimizer, double max_lr, std::int64_t total_steps, const OneCycleLROptions& options = {});
  /// With a `max_lr` for each group.
  OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lrs, std::int64_t total_steps,
             const OneCycleLROptions& options = {});
};

namespace lr_scheduler {
// NOLINTBEGIN(misc-unused-using-decls)
/// PyTorch's place for these names.
using optim::CosineAnnealingWarmRestarts;
using optim::CyclicLR;
using optim::OneCycleLR;
// NOLINTEND(misc-unused-using-decls)
}  // namespace lr_scheduler

}  // namespace plait::optim
