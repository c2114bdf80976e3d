#pragma once

#include <optional>

#include "array/array.hpp"
#include "ir/window.hpp"

namespace plait::kernels {

/// The maxima, and if `finds_taps` the int32 number of the tap that holds each.
std::optional<std::array<Array, 2>> window_maxima(const Array& x, const Window& window, bool finds_taps);
bool takes_maxima_gradient(const Array& y, const Array& taps, const Window& window);
std::optional<Array> maxima_gradient(const Array& y, const Array& taps, const Window& window);
std::optional<Array> window_sums(const Array& x, const Window& window, bool is_adjoint);
bool takes_box_sums(const Array& x, const Boxes& boxes);
std::optional<Array> box_sums(const Array& x, const Boxes& boxes, bool is_adjoint);

}  // namespace plait::kernels
