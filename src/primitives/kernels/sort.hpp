#pragma once

#include "array/array.hpp"

namespace plait::kernels {

/// Along the last dimension; gives the values and their indices.
std::pair<Array, Array> sort(const Array& x, bool descending);

}  // namespace plait::kernels
