#pragma once

// What any optimiser does with its parameters, in C++ or Python.

#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::optim {

/// Throws ValueError if one of `added` is not a leaf, is there twice or is among `held`.
void check_new_parameters(const std::vector<Tensor>& held, const std::vector<Tensor>& added);

void clear_gradients(const std::vector<Tensor>& parameters, bool set_to_none);

/// A copy of the entry `name` of a saved state, on the device where `parameter` needs it.
Tensor adopt_state(const Tensor& parameter, std::string_view name, const Tensor& saved);

}  // namespace plait::optim
