#include "optim/rules.hpp"

#include <algorithm>

#include "fusion/update.hpp"
#include "optim/checks.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/handles.hpp"

namespace plait::optim {
namespace {

using fusion::Value;

constexpr const char* kStep = "step";

const char* name_of(const AdamOptions& options) { return options.decoupled_weight_decay ? "AdamW" : "Adam"; }

/// A parameter's state, in the order of its StateNames.
struct Kept {
  detail::InlineVector<Tensor, 3> moments;
  Tensor counter;
  /// Taken so far. Without a counter it is only ever 0 or 1.
  int64_t steps = 0;
};

Kept read_state(In parameter, const TensorDict& state, const StateNames& names) {
  const auto has = [&](const char* name) { return state.contains(name); };
  if (!(names.counts_steps && has(kStep)) && std::none_of(names.moments.begin(), names.moments.end(), has)) return {};
  const auto entry = [&](const char* name) {
    if (!has(name))
      fail<ValueError>("{}: the state of a parameter of shape {} has no tensor '{}', which these options need",
                       names.optimizer, parameter.shape(), name);
    return state.at(name);
  };

  Kept kept{.moments = {}, .counter = {}, .steps = 1};
  for (const char* name : names.moments) {
    const Tensor& moment = kept.moments.emplace_back(entry(name));
    if (moment.shape() != parameter.shape())
      fail<ShapeError>("{}: a parameter has shape {} and its '{}' {}", names.optimizer, parameter.shape(), name,
                       moment.shape());
    if (!moment.is_floating_point())
      fail<TypeError>("{}: '{}' must be floating, not {}", names.optimizer, name, moment.dtype());
  }
  if (!names.counts_steps) return kept;
  kept.counter = entry(kStep);
  const double steps = kept.counter.numel() == 1 ? kept.counter.item<double>() : kNaN;
  if (!(steps >= 0 && steps < 0x1p62) || steps != std::floor(steps))
    fail<ValueError>("{}: 'step' must be one whole number of at least 0, not {}", names.optimizer,
                     to_string(kept.counter));
  kept.steps = static_cast<int64_t>(steps);
  return kept;
}

/// Calls `rule(p, g, moments, step)` to change an element `p` of the parameter and its moments. Steps count from 1.
template <class Rule>
void apply_rule(In parameter, TensorDict& state, const StateNames& names, const Rule& rule) {
  const char* const name = names.optimizer;
  const Device device = parameter.device();
  const DType working = working_type(parameter.dtype());
  check_floating(name, working);
  check_distinct_elements(name, parameter);
  Tensor gradient = parameter.grad();
  if (gradient.shape() != parameter.shape())
    fail<ShapeError>("{}: a parameter has shape {} and its gradient {}; call zero_grad() after changing its data", name,
                     parameter.shape(), gradient.shape());
  check_no_tangent(name, parameter);
  check_no_tangent(name, gradient);
  if (gradient.device() != device) gradient = gradient.detach().to(device, working);

  Kept kept = read_state(parameter, state, names);
  bool is_new = kept.moments.size() < names.moments.size();
  while (kept.moments.size() < names.moments.size())
    kept.moments.push_back(zeros(parameter.shape(), {working, device}));
  detail::InlineVector<const Array*, fusion::kMostTargets> targets{&array_of(parameter)};
  for (Tensor& moment : kept.moments) {
    if (moment.device() != device || moment.dtype() != working) {
      moment = moment.detach().to(device, working);
      is_new = true;
    }
    check_distinct_elements(name, moment);
    targets.push_back(&array_of(moment));
  }

  const int64_t step = kept.steps + 1;
  const bool counts_in_place =
      kept.counter.defined() && kept.counter.dtype() == int64 && kept.counter.device().is_cpu();
  const bool needs_counter = names.counts_steps && !counts_in_place;
  // Made first and put in place last, so that running out of memory changes neither the parameter nor its state.
  std::optional<TensorDict> next;
  if (is_new || needs_counter) {
    next = state;
    if (needs_counter) next->set(kStep, full({}, step, {int64, Device()}));
    for (std::size_t i = 0; i < kept.moments.size(); ++i) next->set(names.moments[i], kept.moments[i]);
  }
  fusion::update(name, targets, array_of(gradient), working,
                 [&](std::span<Value> values, Value g) { rule(values[0], g, values.subspan(1), step); });

  if (counts_in_place) kept.counter.fill_(step);
  if (next) state = std::move(*next);
}

/// The gradient of what is minimised, with the penalty on large weights.
Value penalised(Value g, Value p, bool maximize, double weight_decay) {
  if (maximize) g = -g;
  return weight_decay != 0 ? g + p * weight_decay : g;
}

Value moving_average(Value average, Value x, double decay) { return average * decay + x * (1 - decay); }
// Scaling before squaring puts off overflow.
Value moving_mean_square(Value average, Value x, double decay) { return average * decay + x * (1 - decay) * x; }

}  // namespace

void validate_state(In parameter, const TensorDict& state, const StateNames& names) {
  read_state(parameter, state, names);
}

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

StateNames state_names(const SGDOptions& options) {
  StateNames names{"SGD", false, {}};
  if (options.momentum != 0) names.moments.push_back("momentum_buffer");
  return names;
}

void take_step(In parameter, TensorDict& state, const SGDOptions& options) {
  apply_rule(parameter, state, state_names(options), [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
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

void validate(const AdamOptions& options) {
  const char* const name = name_of(options);
  require_not_negative(name, "lr", options.lr);
  for (const double beta : {options.betas.first, options.betas.second})
    require(name, "each of betas", beta, beta >= 0 && beta < 1, "at least 0 and below 1");
  require_not_negative(name, "eps", options.eps);
  require_not_negative(name, "weight_decay", options.weight_decay);
}

StateNames state_names(const AdamOptions& options) {
  StateNames names{name_of(options), true, {"exp_avg", "exp_avg_sq"}};
  if (options.amsgrad) names.moments.push_back("max_exp_avg_sq");
  return names;
}

void take_step(In parameter, TensorDict& state, const AdamOptions& options) {
  apply_rule(parameter, state, state_names(options), [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
    const auto [beta1, beta2] = options.betas;
    const bool shrinks = options.decoupled_weight_decay && options.weight_decay != 0;
    g = penalised(g, p, options.maximize, shrinks ? 0 : options.weight_decay);
    const Value mean = moments[0] = moving_average(moments[0], g, beta1);
    Value square = moments[1] = moving_mean_square(moments[1], g, beta2);
    if (options.amsgrad) square = moments[2] = maximum(moments[2], square);
    // Both averages start from 0, which leaves them short by these factors.
    const double mean_bias = 1 - std::pow(beta1, step);
    const double square_bias = 1 - std::pow(beta2, step);
    const Value change = mean / (sqrt(square) * (1 / std::sqrt(square_bias)) + options.eps) * (options.lr / mean_bias);
    p = (shrinks ? p * (1 - options.lr * options.weight_decay) : p) - change;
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

StateNames state_names(const RMSpropOptions& options) {
  StateNames names{"RMSprop", true, {"square_avg"}};
  if (options.momentum > 0) names.moments.push_back("momentum_buffer");
  if (options.centered) names.moments.push_back("grad_avg");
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
  apply_rule(parameter, state, state_names(options), [&](Value& p, Value g, std::span<Value> moments, int64_t step) {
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
