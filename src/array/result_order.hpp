#pragma once

#include <span>

#include "array/array.hpp"

namespace plait {

/// The dimensions of more than one element, from the longest stride to the shortest; a stride of 0 counts as longest.
/// Those in `in_order` keep their order among themselves.
Dims memory_order(const Layout& layout, DimSet in_order = 0);

/// Dense strides for a result of `shape`, in PyTorch's order: of two dimensions, the first argument that is broadcast
/// along neither says which is the inner. Empty if that order is row-major.
Shape permuted_strides(std::span<const Argument> arguments, const Shape& shape);

/// `permuted_strides` for a copy of `x`.
inline Shape permuted_strides(const Array& x) {
  const Argument argument{&x, {}};
  return x.rank() < 2 || x.layout.is_contiguous() ? Shape() : permuted_strides({&argument, 1}, x.shape());
}

}  // namespace plait
