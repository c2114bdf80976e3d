#pragma once

// Each scheduler's mathematics, for the C++ classes and the Python ones.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

using Numbers = std::span<const Scalar>;

struct StandardKind {
  /// The numbers that it takes and saves, by their names in PyTorch.
  std::vector<const char*> arguments;
  /// Checks those and gives the next rate. With `is_initial`, the scheduler is being made, perhaps at an epoch whose
  /// rate the group already has. A kind that needs more than these numbers keeps the rate.
  std::function<double(const Progress& at, bool is_initial, Numbers arguments)> next_rate;
  /// The rate at an epoch, whatever it was before. Not every kind has this.
  std::function<double(double epoch, double base_lr, Numbers arguments)> closed_form = {};
};
/// By the names of their classes.
const std::map<std::string_view, StandardKind>& standard_kinds();

double lambda_lr(const Progress& at, double factor);
/// After `milestones` more.
double multi_step_lr(double lr, double gamma, std::int64_t milestones);

/// The places of ReduceLROnPlateau's arguments, of which the last three change.
enum PlateauArgument : std::uint8_t {
  kFactor,
  kPatience,
  kThreshold,
  kCooldown,
  kLeastChange,
  kBest,
  kBadEpochs,
  kCooldownLeft
};
/// Notes an epoch's metric, and says whether the rates are to be reduced.
bool watch_plateau(std::span<Scalar> plateau, double metric, bool maximizes, bool is_relative);
double reduced_lr(double lr, double factor, double least, double least_change);

/// The value that `fraction` of the way leads to, by the strategy "cos" or "linear".
double annealed(std::string_view strategy, double from, double to, double fraction);

struct Period {
  double elapsed;
  double length;
};
/// Among periods that start with the length `first`, and are each `growth` times the last.
Period place_in_restarts(double epoch, double first, double growth);

struct Cycle {
  /// From 1.
  std::int64_t number;
  /// From 0 up to 1, and down again.
  double height;
};
/// Among cycles of `size` epochs, which go up for the fraction `rising` of those.
Cycle place_in_cycles(double epoch, double size, double rising);
/// The height of CyclicLR's peaks in a built-in mode. `x` is the cycle's number, or for "exp_range" the epoch.
double cycle_scale(std::string_view mode, double gamma, double x);

/// The step at which each of OneCycleLR's phases ends.
std::vector<double> one_cycle_ends(double total_steps, double pct_start, bool three_phase);
/// A value that goes from `start` to `peak` and then to `last`; with three phases, by way of `start`.
double one_cycle_value(double step, std::span<const double> ends, std::string_view strategy, double start, double peak,
                       double last);

/// The rate after `lr` on its way to `target`, which takes `epochs` steps.
double swa_lr(std::int64_t step, double lr, double target, double epochs, std::string_view strategy);

}  // namespace plait::optim
