#pragma once

// A convolution ties together an input, a weight and an output. Three bilinear maps each give one of them from the
// other two, and the gradients of each map are the other two maps.

#include "ir/window.hpp"
#include "primitives/common.hpp"

namespace plait {

struct Filtering {
  Window window;
  int64_t groups;
};

// Images are `[batch, channels, rows, columns]`, and `bias` may be undefined.

/// The output.
Tensor convolve(In x, In weight, In bias, const Filtering& how);
/// The input.
Tensor convolve_transposed(In y, In weight, In bias, const Filtering& how);

}  // namespace plait
