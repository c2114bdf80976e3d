#include "primitives/images/pooling.hpp"

#include "ops/functional/places.hpp"

namespace plait::nn::functional {
namespace {

Window pooling_window(const char* name, In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  check_places(name, x, 2);
  if (x.size(-3) == 0) fail<ShapeError>("{}: input {} has no channels; only the batch may be empty", name, x.shape());
  const Shape kernel = sizes_of(name, "kernel_size", kernel_size, 2, 1);
  const Shape stride = options.stride.empty() ? kernel : sizes_of(name, "stride", options.stride, 2, 1);
  const Shape padding = sizes_of(name, "padding", options.padding, 2, 0);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, 2, 1);
  const auto slide_of = [&](int64_t d) {
    if (padding[d] > kernel[d] / 2)
      fail<ValueError>("{}: padding {} must be at most half of kernel_size {}", name, padding, kernel);
    Slide slide{x.size(d - 2), 0, kernel[d], stride[d], dilation[d], padding[d]};
    const int64_t room = slide.input + 2 * padding[d] - slide.extent() + (options.ceil_mode ? stride[d] - 1 : 0);
    if (room < 0)
      fail<ShapeError>("{}: a window spans {} places, but input {} has {} with its padding", name, slide.extent(),
                       x.shape(), slide.input + 2 * padding[d]);
    slide.output = room / stride[d] + 1;
    if (options.ceil_mode && slide.place(slide.output - 1, 0) >= slide.input) --slide.output;
    return slide;
  };
  const Window window{slide_of(0), slide_of(1)};
  // Twice the number of a tap must fit in int32.
  if (window.taps() > INT32_MAX / 2) fail<ValueError>("{}: kernel_size {} is too large", name, kernel);
  check_shape(name, windows_shape(x.shape(), window));
  return window;
}

ValuesAndIndices max_pool(In x, const Dims& kernel_size, const MaxPoolOptions& options, bool finds_places) {
  const Window window = pooling_window("max_pool2d", x, kernel_size, options);
  check_not_bool("max_pool2d", x.dtype());
  return window_maxima(x, window, finds_places);
}

/// `count` ranges that cover `size` places as evenly as they can.
std::vector<Boxes::Range> even_ranges(int64_t size, int64_t count) {
  check_shape("adaptive_avg_pool2d", {count, size});
  std::vector<Boxes::Range> ranges;
  try {
    ranges.reserve(count);
  } catch (const std::bad_alloc&) {
    fail<StorageError>("adaptive_avg_pool2d: out of memory for {} windows", count);
  }
  for (int64_t i = 0; i < count; ++i) ranges.push_back({i * size / count, ((i + 1) * size - 1) / count + 1});
  return ranges;
}

}  // namespace

Tensor max_pool2d(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool(x, kernel_size, options, false).values;
}

ValuesAndIndices max_pool2d_with_indices(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool(x, kernel_size, options, true);
}

Tensor avg_pool2d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  constexpr const char* kName = "avg_pool2d";
  if (x.dtype() != int64) check_floating(kName, x.dtype());
  const Window window = pooling_window(kName, x, kernel_size, {options.stride, options.padding, 1, options.ceil_mode});
  if (options.divisor_override == 0) fail<ValueError>("{}: divisor_override must not be 0", kName);
  return window_means(x, window, options);
}

Tensor adaptive_avg_pool2d(In x, const Dims& output_size) {
  constexpr const char* kName = "adaptive_avg_pool2d";
  check_floating(kName, x.dtype());
  check_places(kName, x, 2);
  const Shape size = sizes_of(kName, "output_size", output_size, 2, 0);
  if (size == Shape{1, 1}) return x.mean({-2, -1}, true);
  const auto divides = [&](int64_t d) { return size[d] > 0 && x.size(d - 2) % size[d] == 0; };
  if (divides(0) && divides(1) && x.numel() > 0) return avg_pool2d(x, {x.size(-2) / size[0], x.size(-1) / size[1]});
  check_shape(kName, {x.numel() / (x.size(-2) * x.size(-1)), size[0], size[1]});
  return box_means(x, {x.size(-2), x.size(-1), even_ranges(x.size(-2), size[0]), even_ranges(x.size(-1), size[1])});
}

}  // namespace plait::nn::functional
