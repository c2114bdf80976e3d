#pragma once

// Checks for the operations on dimensions of places, such as the rows and columns of an image.

#include "primitives/common.hpp"

namespace plait::nn::functional {

/// The argument `what` as `count` sizes of at least `least`. They are small enough that their products cannot overflow.
Shape sizes_of(const char* operation, const char* what, const Dims& given, int64_t count, int64_t least);
/// Throws unless `x` is `[batch, channels, places...]` or `[channels, places...]`, with `count` dimensions of places,
/// none of them empty.
void check_places(const char* operation, In x, int64_t count);

}  // namespace plait::nn::functional
