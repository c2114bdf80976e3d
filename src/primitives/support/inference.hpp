#pragma once

#include "autograd/function.hpp"
#include "autograd/record.hpp"

namespace plait {

/// Whether the program called an operation itself, and not a backward pass or another operation.
inline bool is_called_directly() { return !detail::modes.is_within_operation && !autograd::is_in_pass(); }

/// Whether a layer with these operands is being served and not trained, so that its weight will probably be used again
/// as it is.
template <class... Operands>
bool is_inference(const Operands&... operands) {
  return is_called_directly() && !autograd::is_recorded(operands...);
}

}  // namespace plait
