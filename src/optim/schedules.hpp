#pragma once

// Each scheduler's mathematics, for the C++ classes and the Python ones.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

struct StandardKind {
  /// The numbers that it takes and saves, by their names in PyTorch.
  std::vector<const char*> arguments;
  /// Checks those and gives the next rate. With `is_initial`, the scheduler is being made, perhaps at an epoch whose
  /// rate the group already has.
  std::function<double(const Progress& at, bool is_initial, std::span<const Scalar> arguments)> next_rate;
};
/// By the names of their classes.
const std::map<std::string_view, StandardKind>& standard_kinds();

double lambda_lr(const Progress& at, double factor);
/// The rate at `at.epoch`, whatever it was before.
double cosine_annealing_lr_afresh(const Progress& at, double t_max, double eta_min);

}  // namespace plait::optim
