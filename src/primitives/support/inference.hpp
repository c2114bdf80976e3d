#pragma once

#include "autograd/function.hpp"
#include "autograd/record.hpp"

namespace plait {

/// Whether a layer with these operands is being served and not trained, so that its weight will probably be used again
/// as it is. That is not so within a backward pass, or within an operation that may itself be recorded.
template <class... Operands>
bool is_inference(const Operands&... operands) {
  return !detail::modes.is_within_operation && !autograd::is_in_pass() && !autograd::is_recorded(operands...);
}

}  // namespace plait
