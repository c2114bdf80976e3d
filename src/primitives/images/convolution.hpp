#pragma once

// A convolution ties together an input, a weight and an output. Three bilinear maps each give one of them from the
// other two, and the gradients of each map are the other two maps.

#include "ir/window.hpp"
#include "primitives/common.hpp"

namespace plait {

struct Filtering {
  Window window;
  int64_t groups;
  /// Only for volumes.
  std::optional<Slide> depth = {};

  Filtering in_groups(int64_t count) const { return {window, count, depth}; }
  /// The `leading` sizes, followed by this size of each slide.
  Shape shape(Shape leading, int64_t Slide::*size) const {
    if (depth) leading.push_back(*depth.*size);
    return followed_by(leading, {window.rows.*size, window.columns.*size});
  }
};

// Images are `[batch, channels, rows, columns]`, and volumes have a depth before the rows. `bias` may be undefined.

/// The output.
Tensor convolve(In x, In weight, In bias, const Filtering& how);
/// The input.
Tensor convolve_transposed(In y, In weight, In bias, const Filtering& how);
/// The weight.
Tensor correlate(In x, In y, const Filtering& how);

}  // namespace plait
