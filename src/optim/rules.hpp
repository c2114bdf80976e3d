#pragma once

// Each optimiser's mathematics, for the C++ classes and the Python ones.

#include "optim/options.hpp"

namespace plait::optim {

/// What an optimiser keeps for a parameter.
struct StateNames {
  struct Entry {
    const char* name = nullptr;
    double start = 0;
    /// Unless 0, the dimension, counted from the end, along which a moment has one element.
    int shared_dim = 0;
  };

  const char* optimizer;
  bool counts_steps;
  /// Tensors that have the parameter's shape.
  detail::InlineVector<Entry, 3> moments = {};
  /// Single numbers, which the host computes.
  detail::InlineVector<Entry, 2> numbers = {};
};

/// Throws unless `state` has none of `names`, or has them all and fits `parameter`.
void validate_state(const Tensor& parameter, const TensorDict& state, const StateNames& names);

// Each optimiser has three functions:
//   validate     throws ValueError for an option that is out of range
//   state_names  says what is kept for a parameter, and throws if the optimiser cannot take that parameter
//   take_step    takes one step for a parameter that has a gradient. It fills an empty `state`, and brings any other to
//                the device and dtype that the parameter now has.

void validate(const SGDOptions& options);
StateNames state_names(const SGDOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const SGDOptions& options);

void validate(const AdamOptions& options);
StateNames state_names(const AdamOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const AdamOptions& options);

void validate(const RMSpropOptions& options);
StateNames state_names(const RMSpropOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const RMSpropOptions& options);

void validate(const AdagradOptions& options);
StateNames state_names(const AdagradOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const AdagradOptions& options);

void validate(const AdadeltaOptions& options);
StateNames state_names(const AdadeltaOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const AdadeltaOptions& options);

void validate(const AdamaxOptions& options);
StateNames state_names(const AdamaxOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const AdamaxOptions& options);

void validate(const NAdamOptions& options);
StateNames state_names(const NAdamOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const NAdamOptions& options);

void validate(const RAdamOptions& options);
StateNames state_names(const RAdamOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const RAdamOptions& options);

void validate(const ASGDOptions& options);
StateNames state_names(const ASGDOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const ASGDOptions& options);

void validate(const RpropOptions& options);
StateNames state_names(const RpropOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const RpropOptions& options);

void validate(const AdafactorOptions& options);
StateNames state_names(const AdafactorOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const AdafactorOptions& options);

void validate(const MuonOptions& options);
StateNames state_names(const MuonOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const MuonOptions& options);

void validate(const LBFGSOptions& options);
StateNames state_names(const LBFGSOptions& options, const Tensor& parameter);
void take_step(const Tensor& parameter, TensorDict& state, const LBFGSOptions& options);

std::int64_t most_evaluations(const LBFGSOptions& options);
/// LBFGS's real step, since its `take_step` only throws. `evaluate` sets the gradients and returns the loss. `state`
/// has PyTorch's entries, with a list's items as in `old_dirs.0`.
void take_lbfgs_step(const std::vector<Tensor>& parameters, TensorDict& state, const LBFGSOptions& options,
                     const std::function<double()>& evaluate);

}  // namespace plait::optim
