#pragma once

// Each optimiser's mathematics, for the C++ classes and the Python ones.

#include <plait/optim.hpp>

namespace plait::optim {

/// Calls `visit` with each option's name, its field, and the field of that name in each of `others`.
void for_each_option(const auto& visit, SGDOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("momentum", options.momentum, others.momentum...);
  visit("dampening", options.dampening, others.dampening...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("nesterov", options.nesterov, others.nesterov...);
  visit("maximize", options.maximize, others.maximize...);
}

template <class Options>
concept OfAdam = std::same_as<Options, AdamOptions> || std::same_as<Options, AdamWOptions>;

void for_each_option(const auto& visit, OfAdam auto& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("betas", options.betas, others.betas...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("amsgrad", options.amsgrad, others.amsgrad...);
  visit("maximize", options.maximize, others.maximize...);
  if constexpr (requires { options.decoupled_weight_decay; })
    visit("decoupled_weight_decay", options.decoupled_weight_decay, others.decoupled_weight_decay...);
}

void for_each_option(const auto& visit, RMSpropOptions& options, const auto&... others) {
  visit("lr", options.lr, others.lr...);
  visit("alpha", options.alpha, others.alpha...);
  visit("eps", options.eps, others.eps...);
  visit("weight_decay", options.weight_decay, others.weight_decay...);
  visit("momentum", options.momentum, others.momentum...);
  visit("centered", options.centered, others.centered...);
  visit("maximize", options.maximize, others.maximize...);
}

/// Throws ValueError for an option that is out of range.
void validate(const SGDOptions& options);
void validate(const AdamOptions& options);
void validate(const RMSpropOptions& options);

/// What an optimiser keeps for a parameter.
struct StateNames {
  const char* optimizer;
  bool counts_steps;
  /// Of the tensors that have the parameter's shape.
  detail::InlineVector<const char*, 3> moments;
};
StateNames state_names(const SGDOptions& options);
StateNames state_names(const AdamOptions& options);
StateNames state_names(const RMSpropOptions& options);

/// Throws unless `state` has none of `names`, or has them all and fits `parameter`.
void validate_state(const Tensor& parameter, const TensorDict& state, const StateNames& names);

/// Takes one step for `parameter`, which has a gradient. It fills an empty `state`, and brings any other to the device
/// and dtype that the parameter now has.
void take_step(const Tensor& parameter, TensorDict& state, const SGDOptions& options);
void take_step(const Tensor& parameter, TensorDict& state, const AdamOptions& options);
void take_step(const Tensor& parameter, TensorDict& state, const RMSpropOptions& options);

}  // namespace plait::optim
