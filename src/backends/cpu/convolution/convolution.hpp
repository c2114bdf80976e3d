#pragma once

// Convolution and pooling of dense images, none of them empty. `T` is float or double.
// Results do not depend on the thread count.

#include <cstdint>

#include "ir/window.hpp"

namespace plait::cpu::conv {

using std::int64_t;

/// The input `x` is `[batch, groups * in, rows, columns]`, the output `y` is `[batch, groups * out, rows, columns]`,
/// and the weight is `[groups * out, in, rows, columns]`.
struct Convolution {
  Window window;
  int64_t batch;
  int64_t groups;
  int64_t in;
  int64_t out;
  /// Of volumes, which have it before their rows. Only the product of patches takes those.
  Slide depth = {};

  bool has_depth() const { return depth.input > 1 || depth.output > 1 || depth.kernel > 1 || depth.padding != 0; }
  int64_t outputs() const { return depth.output * window.outputs(); }
  /// The weights of one output channel.
  int64_t filter_size() const { return in * depth.kernel * window.taps(); }
  double multiplications() const { return static_cast<double>(batch * groups * out * outputs()) * filter_size(); }
};

// `bias` may be null. The gradient for the input takes no negative padding.

void convolve(const Convolution& c, const float* x, const float* weight, const float* bias, float* y);
/// The gradient for the input.
void convolve_transposed(const Convolution& c, const float* y, const float* weight, const float* bias, float* x);
/// The gradient for the weight.
void correlate(const Convolution& c, const float* x, const float* y, float* weight);

/// Unless it is null, `taps` gets the number of the last NaN or else of the first of ties, or -1 for padding alone.
void window_maxima(Window window, int64_t planes, const float* x, float* y, std::int32_t* taps);
/// The gradient of `window_maxima`.
template <class T>
void send_to_taps(Window window, int64_t planes, const T* y, const std::int32_t* taps, T* x);
void window_sums(Window window, int64_t planes, const float* x, float* y);
/// The gradient of `window_sums`.
void spread_over_windows(Window window, int64_t planes, const float* y, float* x);

template <class T>
void box_sums(const Boxes& boxes, int64_t planes, const T* x, T* y);
/// The gradient of `box_sums`.
template <class T>
void spread_over_boxes(const Boxes& boxes, int64_t planes, const T* y, T* x);

// Of images that are `[images, rows, columns, channels]`.
void pixel_maxima(const Boxes& boxes, int64_t images, int64_t channels, const float* x, float* y);
void pixel_sums(const Boxes& boxes, int64_t images, int64_t channels, const float* x, float* y);

}  // namespace plait::cpu::conv
