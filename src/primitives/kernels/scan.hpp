#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

Array scan(Reduce kind, const Array& x, std::size_t dim);
/// `x` is all of its storage, in order, and not empty.
void scan_in_place(Reduce kind, const Array& x, std::size_t dim);

/// Along the last dimension, of the running products or else of the whole ones.
std::optional<Array> product_gradient(const Array& factors, const Array& gradient, bool is_running);

}  // namespace plait::kernels
