#pragma once

// Schedules for the learning rate. Call a scheduler's `step` after the optimiser's. Most change the rate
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
  virtual void step();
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
  friend class MultiplicativeLR;
  friend class MultiStepLR;
  friend class ConstantLR;
  friend class PolynomialLR;
  friend class CosineAnnealingWarmRestarts;
  friend class CyclicLR;
  friend class OneCycleLR;
  friend class SWALR;
  friend class ReduceLROnPlateau;
  friend class CompositeScheduler;
  friend class SequentialLR;

  using Arguments = std::vector<Scalar>;
  using Rule = std::function<double(const Progress& at, bool is_initial, std::span<const Scalar> arguments)>;

  /// Without a `rule`, it follows that of `standard_kind`.
  LRScheduler(Optimizer& optimizer, std::string_view standard_kind, Arguments arguments, Rule rule = {});
  void advance(bool is_initial);
  void note_rates();
  std::string kind() const;

  Optimizer& optimizer_;
  std::string_view standard_kind_;
  Arguments arguments_;
  Rule rule_;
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

/// Multiplies the rate by `lr_lambda(epoch)` every epoch.
class PLAIT_API MultiplicativeLR : public LRScheduler {
 public:
  MultiplicativeLR(Optimizer& optimizer, LambdaLR::Factor lr_lambda);
};

/// Multiplies the rate by `gamma` at each of the epochs in `milestones`.
class PLAIT_API MultiStepLR : public LRScheduler {
 public:
  MultiStepLR(Optimizer& optimizer, std::vector<std::int64_t> milestones, StepLROptions options = {});
};

struct ConstantLROptions {
  double factor = 1.0 / 3;
  std::int64_t total_iters = 5;
};

/// Scales the rate by `factor` for the first `total_iters` epochs.
class PLAIT_API ConstantLR : public LRScheduler {
 public:
  explicit ConstantLR(Optimizer& optimizer, ConstantLROptions options = {});
};

struct PolynomialLROptions {
  std::int64_t total_iters = 5;
  double power = 1;
};

/// Scales the rate by `(1 - epoch / total_iters)` to the `power`, down to 0.
class PLAIT_API PolynomialLR : public LRScheduler {
 public:
  explicit PolynomialLR(Optimizer& optimizer, PolynomialLROptions options = {});
};

struct ReduceLROnPlateauOptions {
  /// "min" or "max": which way the metric improves.
  std::string mode = "min";
  double factor = 0.1;
  std::int64_t patience = 10;
  double threshold = 1e-4;
  /// "rel" or "abs".
  std::string threshold_mode = "rel";
  std::int64_t cooldown = 0;
  double min_lr = 0;
  /// A smaller change is not made.
  double eps = 1e-8;
};

/// Multiplies the rate by `factor` when a metric has not improved for more than `patience` epochs.
class PLAIT_API ReduceLROnPlateau : public LRScheduler {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, ReduceLROnPlateauOptions options = {});

  /// Ends an epoch that gave `metric`.
  void step(double metric);

 private:
  void step() override;

  ReduceLROnPlateauOptions options_;
};

/// What SequentialLR and ChainedScheduler share. Their parts must outlive them, and are saved and loaded with them.
class PLAIT_API CompositeScheduler : public LRScheduler {
 public:
  using Parts = std::vector<std::reference_wrapper<LRScheduler>>;

  [[nodiscard]] TensorDict state_dict() const override;
  void load_state_dict(const TensorDict& saved) override;

 private:
  friend class SequentialLR;
  friend class ChainedScheduler;

  CompositeScheduler(std::string_view kind, Parts parts);

  Parts parts_;
};

/// Follows one scheduler at a time, and starts the next at each of the epochs in `milestones`.
class PLAIT_API SequentialLR : public CompositeScheduler {
 public:
  SequentialLR(Optimizer& optimizer, Parts schedulers, std::vector<std::int64_t> milestones);
  void step() override;

 private:
  void restart(LRScheduler& part);

  std::vector<std::int64_t> milestones_;
};

/// Steps several schedulers of one optimiser, in turn.
class PLAIT_API ChainedScheduler : public CompositeScheduler {
 public:
  explicit ChainedScheduler(Parts schedulers);
  void step() override;
};

namespace lr_scheduler {
// NOLINTBEGIN(misc-unused-using-decls)
/// PyTorch's place for these names.
using optim::ChainedScheduler;
using optim::ConstantLR;
using optim::CosineAnnealingLR;
using optim::ExponentialLR;
using optim::LambdaLR;
using optim::LinearLR;
using optim::LRScheduler;
using optim::MultiplicativeLR;
using optim::MultiStepLR;
using optim::PolynomialLR;
using optim::ReduceLROnPlateau;
using optim::SequentialLR;
using optim::StepLR;
// NOLINTEND(misc-unused-using-decls)
}  // namespace lr_scheduler

}  // namespace plait::optim
