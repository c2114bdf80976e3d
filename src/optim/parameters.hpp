#pragma once

// What any optimiser does with its parameters, in C++ or Python.

#include <functional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::optim {

/// Throws ValueError if one of `added` is not a leaf, is there twice or is held already.
void check_new_parameters(const std::vector<Tensor>& added, const std::function<bool(const Tensor&)>& is_held);

void clear_gradients(const std::vector<Tensor>& parameters, bool set_to_none);

/// A copy of the entry `name` of a saved state, on the device where `parameter` needs it. If both are floating, it
/// takes the parameter's dtype where that loses nothing. With `is_standard`, it takes the one that a standard step
/// gives.
Tensor adopt_state(const Tensor& parameter, std::string_view name, const Tensor& saved, bool is_standard);

}  // namespace plait::optim
