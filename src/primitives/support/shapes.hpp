#pragma once

// Shapes and lists of dimensions that are made from others.

#include "core/layout.hpp"

namespace plait {

/// `shape` with more dimensions at its end.
inline Shape followed_by(const Shape& shape, std::initializer_list<int64_t> sizes) {
  Shape longer = shape;
  for (const int64_t size : sizes) longer.push_back(size);
  return longer;
}

/// `shape` with other sizes for its last dimensions.
inline Shape ending_in(const Shape& shape, std::initializer_list<int64_t> sizes) {
  Shape changed = shape;
  std::copy(sizes.begin(), sizes.end(), changed.end() - sizes.size());
  return changed;
}

/// The dimensions before those of a matrix.
inline Shape batch_shape(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// The dimensions from `first` up to `end`.
inline Dims dim_range(int64_t first, int64_t end) {
  Dims dims;
  for (int64_t d = first; d < end; ++d) dims.push_back(d);
  return dims;
}

}  // namespace plait
