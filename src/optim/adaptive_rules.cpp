// The elementwise optimisers beyond SGD, Adam and RMSprop.

#include <algorithm>

#include "optim/checks.hpp"
#include "optim/step.hpp"

namespace plait::optim {

// Adagrad.

void validate(const AdagradOptions& options) {
  require_not_negative("Adagrad", "lr", options.lr);
  require_not_negative("Adagrad", "lr_decay", options.lr_decay);
  require_not_negative("Adagrad", "weight_decay", options.weight_decay);
  require_not_negative("Adagrad", "initial_accumulator_value", options.initial_accumulator_value);
  require_not_negative("Adagrad", "eps", options.eps);
}

StateNames state_names(const AdagradOptions& options, In /*parameter*/) {
  return {"Adagrad", true, {Entry{"sum", options.initial_accumulator_value}}};
}

void take_step(In parameter, TensorDict& state, const AdagradOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    g = penalised(g, p, options.maximize, options.weight_decay);
    const Value total = moments[0] = moments[0] + g * g;
    p = p - g / (sqrt(total) + options.eps) * (options.lr / (1 + (step - 1) * options.lr_decay));
  });
}

// Adadelta.

void validate(const AdadeltaOptions& options) {
  require_not_negative("Adadelta", "lr", options.lr);
  require("Adadelta", "rho", options.rho, options.rho >= 0 && options.rho <= 1, "from 0 to 1");
  require_not_negative("Adadelta", "eps", options.eps);
  require_not_negative("Adadelta", "weight_decay", options.weight_decay);
}

StateNames state_names(const AdadeltaOptions& /*options*/, In /*parameter*/) {
  return {"Adadelta", true, {{"square_avg"}, {"acc_delta"}}};
}

void take_step(In parameter, TensorDict& state, const AdadeltaOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t /*step*/) {
    g = penalised(g, p, options.maximize, options.weight_decay);
    const Value square = moments[0] = moving_mean_square(moments[0], g, options.rho);
    const Value delta = sqrt(moments[1] + options.eps) / sqrt(square + options.eps) * g;
    moments[1] = moving_mean_square(moments[1], delta, options.rho);
    p = p - delta * options.lr;
  });
}

// Adamax.

void validate(const AdamaxOptions& options) { validate_adam_family("Adamax", options); }

StateNames state_names(const AdamaxOptions& /*options*/, In /*parameter*/) {
  return {"Adamax", true, {{"exp_avg"}, {"exp_inf"}}};
}

void take_step(In parameter, TensorDict& state, const AdamaxOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    const auto [beta1, beta2] = options.betas;
    g = penalised(g, p, options.maximize, options.weight_decay);
    const Value mean = moments[0] = moving_average(moments[0], g, beta1);
    const Value peak = moments[1] = maximum(moments[1] * beta2, abs(g) + options.eps);
    p = p - mean / peak * (options.lr / (1 - std::pow(beta1, step)));
  });
}

// NAdam.

void validate(const NAdamOptions& options) {
  validate_adam_family("NAdam", options);
  require_not_negative("NAdam", "momentum_decay", options.momentum_decay);
}

StateNames state_names(const NAdamOptions& /*options*/, In /*parameter*/) {
  return {"NAdam", true, {{"exp_avg"}, {"exp_avg_sq"}}, {Entry{"mu_product", 1}}};
}

void take_step(In parameter, TensorDict& state, const NAdamOptions& options) {
  ParameterStep step(parameter, state, state_names(options, parameter));
  const auto momentum_at = [&](int64_t count) {
    return options.betas.first * (1 - 0.5 * std::pow(0.96, count * options.momentum_decay));
  };
  const double now = momentum_at(step.count());
  const double next = momentum_at(step.count() + 1);
  const double product = step.number(0) *= now;
  step.apply([&](Value& p, Value g, std::span<Value> moments) {
    const auto [beta1, beta2] = options.betas;
    g = decayed(g, p, options);
    const Value mean = moments[0] = moving_average(moments[0], g, beta1);
    const Value square = moments[1] = moving_mean_square(moments[1], g, beta2);
    const Value ahead =
        g * (options.lr * (1 - now) / (1 - product)) + mean * (options.lr * next / (1 - product * next));
    p = p - ahead / (sqrt(square) * (1 / std::sqrt(1 - std::pow(beta2, step.count()))) + options.eps);
  });
}

// RAdam.

void validate(const RAdamOptions& options) { validate_adam_family("RAdam", options); }

StateNames state_names(const RAdamOptions& /*options*/, In /*parameter*/) {
  return {"RAdam", true, {{"exp_avg"}, {"exp_avg_sq"}}};
}

void take_step(In parameter, TensorDict& state, const RAdamOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    const auto [beta1, beta2] = options.betas;
    g = decayed(g, p, options);
    const Value mean = moments[0] = moving_average(moments[0], g, beta1);
    const Value square = moments[1] = moving_mean_square(moments[1], g, beta2);
    const double rate = options.lr / (1 - std::pow(beta1, step));
    const double square_bias = 1 - std::pow(beta2, step);
    // How many gradients the second moment is worth, in the limit and now.
    const double most = 2 / (1 - beta2) - 1;
    const double worth = most - 2.0 * step * std::pow(beta2, step) / square_bias;
    if (worth > 5) {
      const double rectifier = (worth - 4) * (worth - 2) * most / ((most - 4) * (most - 2) * worth);
      p = p - mean / (sqrt(square) + options.eps) * (rate * std::sqrt(rectifier * square_bias));
    } else {
      p = p - mean * rate;
    }
  });
}

// ASGD.

void validate(const ASGDOptions& options) {
  require_not_negative("ASGD", "lr", options.lr);
  require("ASGD", "lambd", options.lambd, true, "finite");
  require("ASGD", "alpha", options.alpha, true, "finite");
  require_not_negative("ASGD", "weight_decay", options.weight_decay);
}

StateNames state_names(const ASGDOptions& options, In /*parameter*/) {
  return {"ASGD", true, {Entry{"ax"}}, {{"eta", options.lr}, {"mu", 1}}};
}

void take_step(In parameter, TensorDict& state, const ASGDOptions& options) {
  ParameterStep step(parameter, state, state_names(options, parameter));
  const auto count = static_cast<double>(step.count());
  const double rate =
      std::exchange(step.number(0), options.lr / std::pow(1 + options.lambd * options.lr * count, options.alpha));
  const double weight = std::exchange(step.number(1), 1 / std::max(1.0, count - options.t0));
  step.apply([&](Value& p, Value g, std::span<Value> moments) {
    g = penalised(g, p, options.maximize, options.weight_decay);
    p = p * (1 - options.lambd * rate) - g * rate;
    moments[0] = weight == 1 ? p : moments[0] + (p - moments[0]) * weight;
  });
}

// Rprop.

void validate(const RpropOptions& options) {
  const auto [shrink, grow] = options.etas;
  require_not_negative("Rprop", "lr", options.lr);
  require("Rprop", "the first of etas", shrink, shrink > 0 && shrink < 1, "above 0 and below 1");
  require("Rprop", "the second of etas", grow, grow > 1, "above 1");
}

StateNames state_names(const RpropOptions& options, In /*parameter*/) {
  return {"Rprop", true, {{"prev"}, {"step_size", options.lr}}};
}

void take_step(In parameter, TensorDict& state, const RpropOptions& options) {
  apply_rule(parameter, state, options, [&](Value& p, Value g, std::span<Value> moments, int64_t /*step*/) {
    const Value zero = g.constant(0);
    const auto by_sign = [&](Value x, Value negative, Value neither, Value positive) {
      return where_less(x, zero, negative, where_less(zero, x, positive, neither));
    };
    g = penalised(g, p, options.maximize, 0);
    const Value agreement = g * moments[0];
    Value& size = moments[1];
    size = by_sign(agreement, size * options.etas.first, size, size * options.etas.second);
    size = minimum(maximum(size, options.step_sizes.first), options.step_sizes.second);
    // An element that has overshot rests for a step.
    moments[0] = where_less(agreement, zero, zero, g);
    p = p - by_sign(moments[0], -size, zero, size);
  });
}

}  // namespace plait::optim
