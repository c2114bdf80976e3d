#include "optim/rules.hpp"

#include <algorithm>

#include "optim/checks.hpp"
#include "optim/step.hpp"

namespace plait::optim {
namespace {

const char* name_of(const AdamOptions& options) { return options.decoupled_weight_decay ? "AdamW" : "Adam"; }

}  // namespace

// SGD.

void validate(const SGDOptions& options) {
  require_not_negative("SGD", "lr", options.lr);
  require_not_negative("SGD", "momentum", options.momentum);
  require("SGD", "dampening", options.dampening, true, "finite");
  require_not_negative("SGD", "weight_decay", options.weight_decay);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail<ValueError>("SGD: nesterov needs a momentum above 0 and no dampening, but they are {} and {}",
                     options.momentum, options.dampening);
}

StateNames state_names(const SGDOptions& options, In /*parameter*/) {
  StateNames names{"SGD", false};
  if (options.momentum != 0) names.moments.push_back({"momentum_buffer"});
  return names;
}

void take_step(In parameter, TensorDict& state, const SGDOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    g = penalised(g, p, options.maximize, options.weight_decay);
    if (options.momentum != 0) {
      Value& velocity = moments[0];
      velocity =
          step == 1 ? g : velocity * options.momentum + (options.dampening != 0 ? g * (1 - options.dampening) : g);
      g = options.nesterov ? g + velocity * options.momentum : velocity;
    }
    p = p - g * options.lr;
  });
}

// Adam and AdamW.

void validate(const AdamOptions& options) { validate_adam_family(name_of(options), options); }

StateNames state_names(const AdamOptions& options, In /*parameter*/) {
  StateNames names{name_of(options), true, {{"exp_avg"}, {"exp_avg_sq"}}};
  if (options.amsgrad) names.moments.push_back({"max_exp_avg_sq"});
  return names;
}

void take_step(In parameter, TensorDict& state, const AdamOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    const auto [beta1, beta2] = options.betas;
    g = decayed(g, p, options);
    const Value mean = moments[0] = moving_average(moments[0], g, beta1);
    Value square = moments[1] = moving_mean_square(moments[1], g, beta2);
    if (options.amsgrad) square = moments[2] = maximum(moments[2], square);
    // Both averages start from 0, which leaves them short by these factors.
    const double mean_bias = 1 - std::pow(beta1, step);
    const double square_bias = 1 - std::pow(beta2, step);
    const Value change = mean / (sqrt(square) * (1 / std::sqrt(square_bias)) + options.eps) * (options.lr / mean_bias);
    p = p - change;
  });
}

// RMSprop.

void validate(const RMSpropOptions& options) {
  require_not_negative("RMSprop", "lr", options.lr);
  require("RMSprop", "alpha", options.alpha, options.alpha >= 0 && options.alpha <= 1, "from 0 to 1");
  require_not_negative("RMSprop", "eps", options.eps);
  require_not_negative("RMSprop", "weight_decay", options.weight_decay);
  require_not_negative("RMSprop", "momentum", options.momentum);
}

StateNames state_names(const RMSpropOptions& options, In /*parameter*/) {
  StateNames names{"RMSprop", true, {Entry{"square_avg"}}};
  if (options.momentum > 0) names.moments.push_back({"momentum_buffer"});
  if (options.centered) names.moments.push_back({"grad_avg"});
  return names;
}

namespace {

/// Under a steady gradient the two terms cancel, and leave only what rounding has added to them in the steps that the
/// averages remember. The result is kept above that, since a variance that is too small makes a step of any size.
template <class Working>
Value variance_of(Value mean_square, Value mean, double alpha, int64_t step) {
  using Limits = std::numeric_limits<Working>;
  const double remembered = alpha * std::min(static_cast<double>(step), 1 / (1 - alpha));
  // If both terms overflowed, their difference would be NaN.
  const Value difference = mean_square - minimum(mean * mean, Limits::max());
  return maximum(difference, minimum(mean_square, Limits::max()) * (remembered * Limits::epsilon() / 2));
}

}  // namespace

void take_step(In parameter, TensorDict& state, const RMSpropOptions& options) {
  const auto variance = parameter.dtype() == float64 ? variance_of<double> : variance_of<float>;
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    g = penalised(g, p, options.maximize, options.weight_decay);
    Value square = moments[0] = moving_mean_square(moments[0], g, options.alpha);
    if (options.centered) {
      const Value mean = moments.back() = moving_average(moments.back(), g, options.alpha);
      square = variance(square, mean, options.alpha, step);
    }
    Value change = g / (sqrt(square) + options.eps);
    if (options.momentum > 0) change = moments[1] = moments[1] * options.momentum + change;
    p = p - change * options.lr;
  });
}

}  // namespace plait::optim
