#pragma once

// Each scheduler's mathematics, for the C++ classes and the Python ones. A function checks its arguments and gives the
// next rate. With `resumes`, the scheduler is being made at an epoch whose rate the group already has.

#include <plait/optim/lr_scheduler.hpp>

namespace plait::optim {

double lambda_lr(const Progress& at, double factor);
double step_lr(const Progress& at, std::int64_t step_size, double gamma);
double exponential_lr(const Progress& at, bool resumes, double gamma);
double linear_lr(const Progress& at, bool resumes, double start_factor, double end_factor, double total_iters);
double cosine_annealing_lr(const Progress& at, bool resumes, double t_max, double eta_min);

}  // namespace plait::optim
