#pragma once

// The CPU's own kernels for convolution, pooling and resizing. Images are `[..., rows, columns]`, and each result is
// dense, though that of images whose channels lie last may lie so too.

#include <utility>

#include "fusion/fusion.hpp"
#include "ir/resampling.hpp"
#include "ir/window.hpp"

namespace plait::fusion {

/// Whether the functions below take `x`.
inline bool has_window_kernels(const Array& x) { return x.device().is_cpu() && x.dtype() == float32 && x.numel() > 0; }

// Images are `[batch, channels, rows, columns]`, and `bias` may be null.
Array convolve(const Array& x, const Array& weight, const Array* bias, const Window& window, int64_t groups);
Array convolve_transposed(const Array& y, const Array& weight, const Array* bias, const Window& window, int64_t groups);
Array correlate(const Array& x, const Array& y, const Window& window, int64_t groups);

/// The maxima, and if `finds_taps` the int32 number of the tap that holds each.
std::pair<Array, Array> window_maxima(const Array& x, const Window& window, bool finds_taps);
Array window_sums(const Array& x, const Window& window);
Array spread_over_windows(const Array& y, const Window& window);

/// Whether the functions below take `x`. Their results have its compute type.
inline bool has_pooling_kernels(const Array& x) {
  return x.device().is_cpu() && is_floating_point(x.dtype()) && x.numel() > 0;
}

Array send_to_taps(const Array& y, const Array& taps, const Window& window);
Array box_sums(const Array& x, const Boxes& boxes);
Array spread_over_boxes(const Array& y, const Boxes& boxes);

/// Fills the new `result` with `x` resized, or with `is_transposed` with that map's gradient. Both have one dtype, and
/// are `[batch, channels, places...]` with a Resampling for each of one to three dimensions of places.
void resize(const Array& x, std::span<const Resampling> resamplings, bool is_transposed, const Array& result);

}  // namespace plait::fusion
