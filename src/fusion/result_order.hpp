#pragma once

#include <span>

#include "fusion/array.hpp"

namespace plait::fusion {

/// The dimensions of more than one element, from the longest stride to the shortest; a stride of 0 counts as longest.
/// Those in `in_order` keep their order among themselves.
Dims memory_order(const Layout& layout, DimSet in_order = 0);

/// Dense strides for `shape` in the order of dimensions that all the arguments lie in, so that a pass over them has
/// nothing to transpose. Empty if that order is row-major, or if they have none in common.
Shape permuted_strides(std::span<const Argument> arguments, const Shape& shape);

}  // namespace plait::fusion
