#pragma once

// What the rules of the optimisers are written with.

#include "fusion/update.hpp"
#include "optim/rules.hpp"
#include "primitives/common.hpp"

namespace plait::optim {

using fusion::Value;
using Entry = StateNames::Entry;

/// A parameter's state, in the order of its StateNames.
struct Kept {
  detail::InlineVector<Tensor, 3> moments = {};
  detail::InlineVector<double, 2> numbers = {};
  Tensor counter = {};
  /// Taken so far. Without a counter it is only ever 0 or 1.
  int64_t steps = 0;
};

/// One step of one parameter. It changes nothing until `apply`, and then the parameter and its whole state or neither.
class ParameterStep {
 public:
  /// Checks the parameter, its gradient and its state, and makes what that lacks.
  ParameterStep(In parameter, TensorDict& state, StateNames names);

  /// From 1.
  int64_t count() const { return kept_.steps + 1; }
  DType working() const { return working_; }
  Tensor gradient() const { return gradient_.detach().to(working_); }
  In moment(std::size_t place) const { return kept_.moments[place]; }
  /// What is assigned to it is kept.
  double& number(std::size_t place) { return kept_.numbers[place]; }

  /// Calls `rule(p, g, moments)` to change an element `p` of the parameter and of each moment, in one pass.
  template <class Rule>
  void apply(const Rule& rule) {
    write(gradient_, true, [&](std::span<Value> values, Value g) { rule(values[0], g, values.subspan(1)); });
  }
  /// For a rule that is not elementwise: the parameter becomes `p * shrink - change`, and `moments` replace its own.
  void apply(double shrink, In change, std::initializer_list<Tensor> moments);

 private:
  void write(In source, bool writes_moments, const fusion::Rule& rule);

  In parameter_;
  TensorDict& state_;
  StateNames names_;
  DType working_;
  Tensor gradient_;
  Kept kept_;
  bool has_new_moments_ = false;
};

/// A whole step by `rule(p, g, moments, count)`.
template <class Options, class Rule>
void apply_rule(In parameter, TensorDict& state, const Options& options, const Rule& rule) {
  ParameterStep step(parameter, state, state_names(options, parameter));
  step.apply([&](Value& p, Value g, std::span<Value> moments) { rule(p, g, moments, step.count()); });
}

/// The gradient of what is minimised, with the penalty on large weights.
inline Value penalised(Value g, Value p, bool maximize, double weight_decay) {
  if (maximize) g = -g;
  return weight_decay != 0 ? g + p * weight_decay : g;
}

/// The same, but a decoupled weight decay shrinks `p` instead.
Value decayed(Value g, Value& p, const auto& options) {
  if (!options.decoupled_weight_decay) return penalised(g, p, options.maximize, options.weight_decay);
  if (options.weight_decay != 0) p = p * (1 - options.lr * options.weight_decay);
  return penalised(g, p, options.maximize, 0);
}

inline Value moving_average(Value average, Value x, double decay) { return average * decay + x * (1 - decay); }
// Scaling before squaring puts off overflow.
inline Value moving_mean_square(Value average, Value x, double decay) { return average * decay + x * (1 - decay) * x; }

}  // namespace plait::optim
