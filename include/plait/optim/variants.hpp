#pragma once

// The optimisers beyond SGD, Adam and RMSprop.

#include <array>

#include <plait/optim/standard.hpp>

namespace plait::optim {

struct PLAIT_API AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<AdagradOptions> {
  std::optional<double> lr = {};
  std::optional<double> lr_decay = {};
  std::optional<double> weight_decay = {};
  std::optional<double> initial_accumulator_value = {};
  std::optional<double> eps = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] AdagradOptions applied_to(const AdagradOptions& options) const;
};

/// Divides by the root of the sum of all squared gradients. Its state is `step` and `sum`.
using Adagrad = StandardOptimizer<AdagradOptions>;

struct PLAIT_API AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<AdadeltaOptions> {
  std::optional<double> lr = {};
  std::optional<double> rho = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] AdadeltaOptions applied_to(const AdadeltaOptions& options) const;
};

/// Scales by the ratio of recent steps to recent gradients. Its state is `step`, `square_avg` and `acc_delta`.
using Adadelta = StandardOptimizer<AdadeltaOptions>;

struct PLAIT_API AdamaxOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<AdamaxOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair betas = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] AdamaxOptions applied_to(const AdamaxOptions& options) const;
};

/// Adam with a decaying maximum for the second moment. Its state is `step`, `exp_avg` and `exp_inf`.
using Adamax = StandardOptimizer<AdamaxOptions>;

struct PLAIT_API NAdamOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<NAdamOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair betas = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<double> momentum_decay = {};
  std::optional<bool> decoupled_weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] NAdamOptions applied_to(const NAdamOptions& options) const;
};

/// Adam with Nesterov's momentum. Its state is `step`, `mu_product`, `exp_avg` and `exp_avg_sq`.
using NAdam = StandardOptimizer<NAdamOptions>;

struct PLAIT_API RAdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<RAdamOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair betas = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> decoupled_weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] RAdamOptions applied_to(const RAdamOptions& options) const;
};

/// Adam that adapts only once the variance is known well enough. Its state is `step`, `exp_avg` and `exp_avg_sq`.
using RAdam = StandardOptimizer<RAdamOptions>;

struct PLAIT_API ASGDOptions {
  double lr = 1e-2;
  double lambd = 1e-4;
  double alpha = 0.75;
  double t0 = 1e6;
  double weight_decay = 0;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<ASGDOptions> {
  std::optional<double> lr = {};
  std::optional<double> lambd = {};
  std::optional<double> alpha = {};
  std::optional<double> t0 = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] ASGDOptions applied_to(const ASGDOptions& options) const;
};

/// Gradient descent that keeps the mean of the parameter after step `t0`. Its state is `step`, `eta`, `mu` and that
/// mean, `ax`.
using ASGD = StandardOptimizer<ASGDOptions>;

struct PLAIT_API RpropOptions {
  double lr = 1e-2;
  /// What a step is multiplied by when the gradient changes its sign, and when it keeps it.
  std::pair<double, double> etas = {0.5, 1.2};
  /// The least and the greatest.
  std::pair<double, double> step_sizes = {1e-6, 50};
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<RpropOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair etas = {};
  detail::OptionalPair step_sizes = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] RpropOptions applied_to(const RpropOptions& options) const;
};

/// Follows the gradient's sign, with a step size for each element. Its state is `step`, `prev` and `step_size`.
using Rprop = StandardOptimizer<RpropOptions>;

struct PLAIT_API AdafactorOptions {
  double lr = 1e-2;
  double beta2_decay = -0.8;
  /// Floors for the gradient's scale, by default the epsilon of the parameter's dtype, and for the parameter's.
  std::pair<std::optional<double>, double> eps = {std::nullopt, 1e-3};
  /// The most that an update's root mean square may be.
  double d = 1;
  double weight_decay = 0;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<AdafactorOptions> {
  std::optional<double> lr = {};
  std::optional<double> beta2_decay = {};
  std::optional<std::pair<std::optional<double>, double>> eps = {};
  std::optional<double> d = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] AdafactorOptions applied_to(const AdafactorOptions& options) const;
};

/// Keeps a matrix's second moment by rows and columns. Its state is `step`, and `row_var` and `col_var` or for a vector
/// `variance`.
using Adafactor = StandardOptimizer<AdafactorOptions>;

struct PLAIT_API MuonOptions {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  std::array<double, 3> ns_coefficients = {3.4445, -4.775, 2.0315};
  double eps = 1e-7;
  std::int64_t ns_steps = 5;
  /// Empty, "original" or "match_rms_adamw".
  std::string adjust_lr_fn = {};
};

template <>
struct PLAIT_API GroupOptions<MuonOptions> {
  std::optional<double> lr = {};
  std::optional<double> weight_decay = {};
  std::optional<double> momentum = {};
  std::optional<bool> nesterov = {};
  std::optional<std::array<double, 3>> ns_coefficients = {};
  std::optional<double> eps = {};
  std::optional<std::int64_t> ns_steps = {};
  std::optional<std::string> adjust_lr_fn = {};

  [[nodiscard]] MuonOptions applied_to(const MuonOptions& options) const;
};

/// Momentum that is made orthogonal by Newton-Schulz steps in bfloat16, for matrices only. Its state is
/// `momentum_buffer`.
using Muon = StandardOptimizer<MuonOptions>;

struct PLAIT_API LBFGSOptions {
  double lr = 1;
  std::int64_t max_iter = 20;
  /// By default `max_iter * 5 / 4`.
  std::optional<std::int64_t> max_eval = {};
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  std::int64_t history_size = 100;
  /// Empty or "strong_wolfe".
  std::string line_search_fn = {};
};

/// Limited-memory BFGS, on all the parameters as one vector. It has one group, and its `step` needs a closure, which
/// clears the gradients, computes the loss and calls `backward`. A step calls that up to `max_eval` times.
class PLAIT_API LBFGS : public StandardOptimizer<LBFGSOptions> {
 public:
  explicit LBFGS(const std::vector<Tensor>& params, const LBFGSOptions& options = {});

 private:
  Tensor step_with(const std::function<Tensor()>& closure) override;
};

}  // namespace plait::optim
