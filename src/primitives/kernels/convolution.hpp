#pragma once

#include <optional>

#include "array/array.hpp"
#include "ir/window.hpp"

namespace plait::kernels {

// Images are `[batch, channels, rows, columns]`, and `bias` may be null.

std::optional<Array> convolve(const Array& x, const Array& weight, const Array* bias, const Window& window,
                              int64_t groups);
std::optional<Array> convolve_transposed(const Array& y, const Array& weight, const Array* bias, const Window& window,
                                         int64_t groups);
std::optional<Array> correlate(const Array& x, const Array& y, const Window& window, int64_t groups);

}  // namespace plait::kernels
