#pragma once

#include <span>

#include "fusion/array.hpp"

namespace plait::fusion {

/// Dense strides for `shape` in the order of dimensions that all the arguments lie in, so that a pass over them has
/// nothing to transpose. Empty if that order is row-major, or if they have none in common.
Shape permuted_strides(std::span<const Argument> arguments, const Shape& shape);

}  // namespace plait::fusion
