#pragma once

// SGD, Adam and RMSprop, and the class that all the built-in optimisers share.

#include <plait/optim/optimizer.hpp>

namespace plait::detail {

/// Unlike a plain optional, it can be written as `{0.9, 0.99}`.
struct OptionalPair : std::optional<std::pair<double, double>> {
  OptionalPair() = default;
  OptionalPair(double first, double second) : optional(std::in_place, first, second) {}
  OptionalPair(std::pair<double, double> pair) : optional(pair) {}
};

}  // namespace plait::detail

namespace plait::optim {

struct PLAIT_API SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;
};

struct PLAIT_API AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  bool maximize = false;
  /// Shrinks the parameter, as AdamW does, instead of adding to the gradient.
  bool decoupled_weight_decay = false;
};

struct PLAIT_API AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

struct PLAIT_API RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  bool maximize = false;
};

template <>
struct PLAIT_API GroupOptions<SGDOptions> {
  std::optional<double> lr = {};
  std::optional<double> momentum = {};
  std::optional<double> dampening = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> nesterov = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] SGDOptions applied_to(const SGDOptions& options) const;
};

template <>
struct PLAIT_API GroupOptions<AdamOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair betas = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> amsgrad = {};
  std::optional<bool> maximize = {};
  std::optional<bool> decoupled_weight_decay = {};

  [[nodiscard]] AdamOptions applied_to(const AdamOptions& options) const;
};

template <>
struct PLAIT_API GroupOptions<AdamWOptions> {
  std::optional<double> lr = {};
  detail::OptionalPair betas = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<bool> amsgrad = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] AdamWOptions applied_to(const AdamWOptions& options) const;
};

template <>
struct PLAIT_API GroupOptions<RMSpropOptions> {
  std::optional<double> lr = {};
  std::optional<double> alpha = {};
  std::optional<double> eps = {};
  std::optional<double> weight_decay = {};
  std::optional<double> momentum = {};
  std::optional<bool> centered = {};
  std::optional<bool> maximize = {};

  [[nodiscard]] RMSpropOptions applied_to(const RMSpropOptions& options) const;
};

/// The optimiser for one of the built-in kinds of options.
template <class Options>
class PLAIT_API StandardOptimizer : public BasicOptimizer<Options> {
 public:
  /// Throws ValueError for an option out of range, or as `add_param_group` does.
  explicit StandardOptimizer(const std::vector<Tensor>& params, const Options& options = {});

 protected:
  void update(const Tensor& parameter, TensorDict& state, const Options& options) override;
  std::vector<Setting> settings(Options& options) const override;
  void check_options(const Options& options) const override;
  void check_state(const Tensor& parameter, const TensorDict& state, const Options& options) const override;
  bool allows_entry(std::string_view name, const Tensor& value) const override;
};

extern template class StandardOptimizer<SGDOptions>;
extern template class StandardOptimizer<AdamOptions>;
extern template class StandardOptimizer<AdamWOptions>;
extern template class StandardOptimizer<RMSpropOptions>;

/// Gradient descent. With momentum, its state is `momentum_buffer`.
using SGD = StandardOptimizer<SGDOptions>;
/// Adam. Its state is `step`, `exp_avg`, `exp_avg_sq`, and with `amsgrad` `max_exp_avg_sq`.
using Adam = StandardOptimizer<AdamOptions>;
/// Adam with decoupled weight decay.
using AdamW = StandardOptimizer<AdamWOptions>;
/// RMSprop. Its state is `step`, `square_avg`, with momentum `momentum_buffer`, and when centred `grad_avg`.
using RMSprop = StandardOptimizer<RMSpropOptions>;

}  // namespace plait::optim
