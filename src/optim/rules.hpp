#pragma once

// Each optimiser's mathematics, for the C++ classes and the Python ones.

#include <plait/optim.hpp>

namespace plait::optim {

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
