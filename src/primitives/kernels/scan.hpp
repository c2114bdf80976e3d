#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

/// Along the last dimension, of the running products or else of the whole ones.
std::optional<Array> product_gradient(const Array& factors, const Array& gradient, bool is_running);

}  // namespace plait::kernels
