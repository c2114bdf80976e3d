#pragma once

// Schedules for the learning rate. Call a scheduler's `step` after the optimiser's. All but LambdaLR change the rate
// that they find, so several can be chained on one optimiser. An argument out of range is a ValueError.

#include <cstdint>

#include <plait/optim/optimizer.hpp>

namespace plait::optim {

/// Where one group stands in a schedule.
struct Progress {
  /// How many times `step` has been called; 0 as the scheduler is made.
  std::int64_t epoch = 0;
  /// The group's rate now.
  double lr = 0;
  /// Its rate before any scheduler changed it.
  double base_lr = 0;
  std::size_t group = 0;
};

/// The base of schedulers. To write a scheduler, give this class, or a class derived from it, the function for the next
/// rate.
class PLAIT_API LRScheduler {
 public:
  using Schedule = std::function<double(const Progress&)>;

  /// Sets the rates of epoch 0. `optimizer` must outlive the scheduler.
  LRScheduler(Optimizer& optimizer, Schedule schedule);

  LRScheduler(const LRScheduler&) = delete;
  LRScheduler& operator=(const LRScheduler&) = delete;
  virtual ~LRScheduler();

  /// Sets the rates of the next epoch.
  void step();
  /// The rates that this scheduler last set, one for each group.
  [[nodiscard]] const std::vector<double>& get_last_lr() const noexcept { return last_lr_; }
  /// How many times `step` has been called.
  [[nodiscard]] std::int64_t last_epoch() const noexcept { return last_epoch_; }

  /// The kind of scheduler, its arguments and how far it has come. The rates in use are in the optimiser's state.
  [[nodiscard]] virtual TensorDict state_dict() const;
  /// Takes what `state_dict` gave, with any arguments that it has. Throws ValueError, and changes nothing, if `saved`
  /// does not fit or is another kind's.
  virtual void load_state_dict(const TensorDict& saved);

 private:
  friend class LambdaLR;
  friend class StepLR;
  friend class ExponentialLR;
  friend class LinearLR;
  friend class CosineAnnealingLR;

  using Arguments = std::vector<Scalar>;

  /// Without a `schedule`, it follows that of `standard_kind`.
  LRScheduler(Optimizer& optimizer, std::string_view standard_kind, Arguments arguments, Schedule schedule = {});
  std::string kind() const;

  Optimizer& optimizer_;
  std::string_view standard_kind_;
  Arguments arguments_;
  Schedule schedule_;
  std::int64_t last_epoch_ = -1;
  std::vector<double> base_lrs_;
  std::vector<double> last_lr_;
};

struct StepLROptions {
  double gamma = 0.1;
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
};

struct CosineAnnealingLROptions {
  double eta_min = 0;
};

/// Sets the rate to the base rate times `lr_lambda(epoch)`.
class PLAIT_API LambdaLR : public LRScheduler {
 public:
  using Factor = std::function<double(std::int64_t epoch)>;

  LambdaLR(Optimizer& optimizer, Factor lr_lambda);
  /// With one function for each group.
  LambdaLR(Optimizer& optimizer, std::vector<Factor> lr_lambdas);
};

/// Multiplies the rate by `gamma` every `step_size` epochs.
class PLAIT_API StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, std::int64_t step_size, StepLROptions options = {});
};

/// Multiplies the rate by `gamma` every epoch.
class PLAIT_API ExponentialLR : public LRScheduler {
 public:
  ExponentialLR(Optimizer& optimizer, double gamma);
};

/// Scales the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` equal steps.
class PLAIT_API LinearLR : public LRScheduler {
 public:
  explicit LinearLR(Optimizer& optimizer, LinearLROptions options = {});
};

/// Takes the rate down half a cosine to `eta_min` in `t_max` epochs, and then up again.
class PLAIT_API CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, CosineAnnealingLROptions options = {});
};

namespace lr_scheduler {
// NOLINTBEGIN(misc-unused-using-decls)
/// PyTorch's place for these names.
using optim::CosineAnnealingLR;
using optim::ExponentialLR;
using optim::LambdaLR;
using optim::LinearLR;
using optim::LRScheduler;
using optim::StepLR;
// NOLINTEND(misc-unused-using-decls)
}  // namespace lr_scheduler

}  // namespace plait::optim
