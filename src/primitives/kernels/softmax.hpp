#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

std::optional<Array> softmax(const Array& x, int64_t dim, bool is_log, bool allows_empty_rows);
std::optional<Array> softmax_gradient(const Array& y, const Array& gradient, int64_t dim, bool is_log);

}  // namespace plait::kernels
