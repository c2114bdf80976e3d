#include "fusion/convolution.hpp"

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/resize.hpp"
#include "fusion/announce.hpp"
#include "fusion/dense.hpp"

namespace plait::fusion {
namespace {

Array empty_images(Shape shape, int64_t rows, int64_t columns, DType dtype = float32) {
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return empty_array(shape, dtype, Device());
}

cpu::conv::Convolution begin_convolution(const Window& window, int64_t batch, int64_t groups, int64_t in, int64_t out) {
  const cpu::conv::Convolution convolution{window, batch, groups, in / groups, out / groups};
  announce_kernel(convolution.multiplications() / kMultiplicationsPerElement);
  return convolution;
}

/// Returns the number of planes in `y`.
int64_t begin_pooling(const Window& window, const Array& y) {
  announce_kernel(static_cast<double>(y.numel()) * window.taps());
  return y.numel() / window.outputs();
}

/// Whether `x` has many channels, which lie last in memory, and so is better pooled as it lies.
bool pools_as_pixels(const Array& x, const Window& window) {
  constexpr int64_t kLeastChannels = 16;
  if (x.rank() != 4 || x.shape()[1] < kLeastChannels || window.is_dilated() || window.has_unit_stride()) return false;
  const Shape& strides = x.layout.strides;
  const int64_t channels = x.shape()[1];
  return strides[1] == 1 && strides[3] == channels && strides[2] == window.columns.input * channels &&
         (x.shape()[0] == 1 || strides[0] == window.inputs() * channels);
}

Array pool_pixels(const Array& x, const Window& window, decltype(cpu::conv::pixel_sums)& kernel) {
  evaluate(*x.buffer);
  const int64_t images = x.shape()[0];
  const int64_t channels = x.shape()[1];
  Array y = empty_images(x.shape(), window.rows.output, window.columns.output);
  y.layout.strides = {window.outputs() * channels, 1, window.columns.output * channels, channels};
  begin_pooling(window, y);
  kernel(window.boxes(), images, channels, floats_of(x), floats_of(y));
  return y;
}

/// Planes of `rows` by `columns`, which `kernel(planes, from, to)` makes from those of `x` in their compute type.
template <class Kernel>
Array map_planes(const Array& x, int64_t rows, int64_t columns, const Kernel& kernel) {
  const auto run = [&]<class T>(const Dense<T>& from) {
    Array result = empty_images(x.shape(), rows, columns, dtype_of<T>);
    announce_kernel(static_cast<double>(x.numel() + result.numel()));
    kernel(result.numel() / (rows * columns), from.data(), static_cast<T*>(result.address()));
    return result;
  };
  return x.dtype() == float64 ? run(Dense<double>(&x)) : run(Dense<float>(&x));
}

}  // namespace

Array convolve(const Array& x, const Array& weight, const Array* bias, const Window& window, int64_t groups) {
  const Dense<float> images(&x), filters(&weight), biases(bias);
  Array y =
      empty_array({x.shape()[0], weight.shape()[0], window.rows.output, window.columns.output}, float32, Device());
  cpu::conv::convolve(begin_convolution(window, x.shape()[0], groups, x.shape()[1], y.shape()[1]), images.data(),
                      filters.data(), biases.data(), floats_of(y));
  return y;
}

Array convolve_transposed(const Array& y, const Array& weight, const Array* bias, const Window& window,
                          int64_t groups) {
  const Dense<float> images(&y), filters(&weight), biases(bias);
  const int64_t channels = weight.shape()[1] * groups;
  Array x = empty_array({y.shape()[0], channels, window.rows.input, window.columns.input}, float32, Device());
  cpu::conv::convolve_transposed(begin_convolution(window, y.shape()[0], groups, channels, y.shape()[1]), images.data(),
                                 filters.data(), biases.data(), floats_of(x));
  return x;
}

Array correlate(const Array& x, const Array& y, const Window& window, int64_t groups) {
  const Dense<float> inputs(&x), outputs(&y);
  Array weight =
      empty_array({y.shape()[1], x.shape()[1] / groups, window.rows.kernel, window.columns.kernel}, float32, Device());
  cpu::conv::correlate(begin_convolution(window, x.shape()[0], groups, x.shape()[1], y.shape()[1]), inputs.data(),
                       outputs.data(), floats_of(weight));
  return weight;
}

std::pair<Array, Array> window_maxima(const Array& x, const Window& window, bool finds_taps) {
  if (!finds_taps && pools_as_pixels(x, window)) return {pool_pixels(x, window, cpu::conv::pixel_maxima), Array()};
  const Dense<float> images(&x);
  Array y = empty_images(x.shape(), window.rows.output, window.columns.output);
  Array taps = finds_taps ? empty_array(y.shape(), int32, Device()) : Array();
  cpu::conv::window_maxima(window, begin_pooling(window, y), images.data(), floats_of(y),
                           finds_taps ? static_cast<std::int32_t*>(taps.address()) : nullptr);
  return {std::move(y), std::move(taps)};
}

Array window_sums(const Array& x, const Window& window) {
  if (pools_as_pixels(x, window)) return pool_pixels(x, window, cpu::conv::pixel_sums);
  const Dense<float> images(&x);
  Array y = empty_images(x.shape(), window.rows.output, window.columns.output);
  cpu::conv::window_sums(window, begin_pooling(window, y), images.data(), floats_of(y));
  return y;
}

Array spread_over_windows(const Array& y, const Window& window) {
  const Dense<float> images(&y);
  Array x = empty_images(y.shape(), window.rows.input, window.columns.input);
  cpu::conv::spread_over_windows(window, begin_pooling(window, y), images.data(), floats_of(x));
  return x;
}

Array send_to_taps(const Array& y, const Array& taps, const Window& window) {
  const Dense<std::int32_t> chosen(&taps);
  return map_planes(y, window.rows.input, window.columns.input, [&](int64_t planes, const auto* from, auto* to) {
    cpu::conv::send_to_taps(window, planes, from, chosen.data(), to);
  });
}

Array box_sums(const Array& x, const Boxes& boxes) {
  return map_planes(x, std::ssize(boxes.rows), std::ssize(boxes.columns),
                    [&](int64_t planes, const auto* from, auto* to) { cpu::conv::box_sums(boxes, planes, from, to); });
}

Array spread_over_boxes(const Array& y, const Boxes& boxes) {
  return map_planes(y, boxes.height, boxes.width, [&](int64_t planes, const auto* from, auto* to) {
    cpu::conv::spread_over_boxes(boxes, planes, from, to);
  });
}

void resize(const Array& x, std::span<const Resampling> resamplings, bool is_transposed, const Array& result) {
  evaluate(*x.buffer);
  announce_kernel(static_cast<double>(result.numel() + (is_transposed ? x.numel() : 0)));
  Access source = x.access(x.shape());
  while (source.strides.size() < 5) source.strides.insert_at(2, 0);
  const auto along = [&](std::size_t back) {
    return back <= resamplings.size() ? resamplings[resamplings.size() - back] : Resampling();
  };
  const cpu::Resize problem{x.shape()[0], x.shape()[1], along(3), along(2), along(1), !result.layout.is_contiguous()};
  (is_transposed ? cpu::resize_transposed : cpu::resize)(problem, source, result.address());
}

}  // namespace plait::fusion
