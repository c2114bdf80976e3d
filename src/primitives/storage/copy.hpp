#pragma once

#include "primitives/arithmetic/elementwise.hpp"

namespace plait {

/// A copy with these dense strides, or if they are empty a row-major one. It has no history.
Tensor copy_with_strides(const Tensor& x, const Shape& strides);

/// The new tensor `y`, in the order of dimensions that one elementwise operation on `operands` would give it.
Tensor ordered_as(const Operands& operands, Tensor y);

}  // namespace plait
