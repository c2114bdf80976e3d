#pragma once

// Each scheduler's mathematics, for the C++ classes and the Python ones. A function checks its arguments and gives the
// next rate. With `is_initial`, the scheduler is being made, perhaps at an epoch whose rate the group already has.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

double lambda_lr(const Progress& at, double factor);
double step_lr(const Progress& at, double step_size, double gamma);
double exponential_lr(const Progress& at, bool is_initial, double gamma);
double linear_lr(const Progress& at, bool is_initial, double start_factor, double end_factor, double total_iters);
double cosine_annealing_lr(const Progress& at, bool is_initial, double t_max, double eta_min);
/// The rate at `at.epoch`, whatever it was before.
double cosine_annealing_lr_afresh(const Progress& at, double t_max, double eta_min);

}  // namespace plait::optim
