#include <algorithm>

#include "fusion/convolution.hpp"
#include "nn/windows.hpp"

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

/// One number for each window, in a shape that broadcasts to its taps.
Tensor for_each_tap(In y) { return y.unsqueeze(-3).unsqueeze(-3); }

/// The row-major number of each tap in windows of `shape`, which costs no memory when it is fused.
Tensor tap_numbers(const Shape& shape, Device device) {
  Layout layout{shape, {}, 0};
  layout.strides.resize(shape.size(), 0);
  layout.strides[shape.size() - 4] = shape[shape.size() - 3];
  layout.strides[shape.size() - 3] = 1;
  return wrap(fusion::positions(layout, device)).to(int32);
}

/// Which tap holds each of `maxima`: as in PyTorch, the last NaN or else the first of ties. It is -1 for a window that
/// holds only padding.
Tensor chosen_taps(In windows, In maxima, const Window& window) {
  const Tensor taps = tap_numbers(windows.shape(), windows.device());
  Tensor is_best = windows == for_each_tap(maxima);
  if (window.meets_padding())
    is_best = is_best & windows_of(windows.new_ones(input_shape({0, 0}, window), {.dtype = bool_}), window);
  // Ties rank below zero in reverse order, and NaNs above it.
  const int64_t none = -window.taps() - 1;
  const Tensor rank = where(isnan(windows), taps, where(is_best, -1 - taps, none)).amax({-4, -3});
  return where(rank == none, -1, where(rank < 0, -1 - rank, rank));
}

/// The maxima, and their int32 taps if `finds_taps`.
ValuesAndIndices find_maxima(In x, const Window& window, bool finds_taps) {
  if (fusion::has_window_kernels(array_of(x))) {
    auto [values, taps] = fusion::window_maxima(array_of(x), window, finds_taps);
    return {wrap(std::move(values)), finds_taps ? wrap(std::move(taps)) : Tensor()};
  }
  const NoGrad guard;
  const Scalar lowest = is_floating_point(x.dtype()) ? Scalar(-kInfinity) : Scalar(iinfo(x.dtype()).min);
  const Tensor windows = windows_of(x, window, lowest);
  const Tensor values = windows.amax({-4, -3});
  return {values, finds_taps ? chosen_taps(windows, values, window) : Tensor()};
}

/// Sends each of `g` to the place of its window's chosen tap.
Tensor send_to_taps(In g, In taps, const Window& window) {
  // A second derivative goes through the composition.
  if (fusion::has_pooling_kernels(array_of(g)) && !is_recorded(g))
    return wrap(fusion::send_to_taps(array_of(g), array_of(taps), window));
  const Shape shape = windows_shape(g.shape(), window);
  Tensor shares = where(tap_numbers(shape, g.device()) == for_each_tap(taps), for_each_tap(widened(g)), 0);
  return overlap_add(std::move(shares), window);
}

ValuesAndIndices window_maxima(In x, const Window& window, bool finds_taps) {
  check_not_bool("max_pool2d", x.dtype());
  finds_taps |= is_recorded(x);
  ValuesAndIndices found = find_maxima(x, window, finds_taps);
  const auto rule = [window](In g, In taps) { return send_to_taps(g, taps, window); };
  record("max_pool2d", found.values, wrt(x, rule, found.indices));
  return found;
}

Tensor spread_over_windows(In g, const Window& window) {
  if (fusion::has_window_kernels(array_of(g)) && !is_recorded(g))
    return wrap(fusion::spread_over_windows(array_of(g), window));
  return overlap_add(for_each_tap(g).expand(windows_shape(g.shape(), window)), window);
}

// The kernels add terms one by one, which for more than this would be less accurate than a reduction.
constexpr int64_t kMostTaps = 256;

Tensor spread_over_boxes(In y, const Boxes& boxes);

Tensor box_sums(In x, const Boxes& boxes) {
  Tensor sums = wrap(fusion::box_sums(array_of(x), boxes));
  record("avg_pool2d", sums, wrt(x, [boxes](In g) { return spread_over_boxes(g, boxes); }));
  return sums;
}

Tensor spread_over_boxes(In y, const Boxes& boxes) {
  Tensor x = wrap(fusion::spread_over_boxes(array_of(y), boxes));
  record("avg_pool2d", x, wrt(y, [boxes](In g) { return box_sums(g, boxes); }));
  return x;
}

Tensor window_sums(In x, const Window& window) {
  const auto covers = [](const Slide& s) { return s.output == 1 && s.kernel - s.padding >= s.input; };
  if (covers(window.rows) && covers(window.columns)) return x.sum({-2, -1}, true);
  // Vectors cannot stage longer strides.
  if (window.columns.stride > 2 && fusion::has_pooling_kernels(array_of(x)) &&
      window.rows.kernel + window.columns.kernel <= kMostTaps)
    return box_sums(x, window.boxes());
  const bool has_kernel = fusion::has_window_kernels(array_of(x)) && window.taps() <= kMostTaps;
  Tensor sums = has_kernel ? wrap(fusion::window_sums(array_of(x), window)) : unrecorded([&] {
    return windows_of(x, window).sum({-4, -3});
  });
  record("avg_pool2d", sums, wrt(x, [window](In g) { return spread_over_windows(g, window); }));
  return sums;
}

/// For each window along `slide`, how many of its places lie within `margin` of the input.
Tensor places_within(const Slide& slide, int64_t margin, Device device) {
  const Tensor first = coordinates({slide.output}, 0, device) * slide.stride - slide.padding;
  return clamp(first + slide.kernel, {}, slide.input + margin) - clamp(first, -margin, {});
}

/// The divisors of an average: a 0-d tensor if they are all the same.
Tensor divisors(const Window& window, const AvgPoolOptions& options, Device device) {
  if (options.divisor_override == 0) fail<ValueError>("avg_pool2d: divisor_override must not be 0");
  const auto margin = [&](const Slide& slide) { return options.count_include_pad ? slide.padding : 0; };
  const auto is_whole = [&](const Slide& slide) {
    return slide.padding <= margin(slide) && slide.span() - slide.padding <= slide.input + margin(slide);
  };
  if (options.divisor_override || (is_whole(window.rows) && is_whole(window.columns)))
    return full({}, options.divisor_override.value_or(window.taps()), {.device = Device()});
  return places_within(window.rows, margin(window.rows), device).unsqueeze(1) *
         places_within(window.columns, margin(window.columns), device);
}

/// `count` windows that cover `size` places as evenly as they can.
class EvenWindows {
 public:
  EvenWindows(int64_t size, int64_t count) {
    check_shape("adaptive_avg_pool2d", {count, size});
    try {
      ranges.reserve(count);
    } catch (const std::bad_alloc&) {
      fail<StorageError>("adaptive_avg_pool2d: out of memory for {} windows", count);
    }
    for (int64_t i = 0; i < count; ++i) {
      ranges.push_back({i * size / count, ((i + 1) * size - 1) / count + 1});
      longest = std::max(longest, ranges.back().end - ranges.back().first);
    }
  }

  Tensor firsts(Device device) const {
    return listed(device, [](Boxes::Range range) { return range.first; });
  }
  Tensor lengths(Device device) const {
    return listed(device, [](Boxes::Range range) { return range.end - range.first; });
  }

  std::vector<Boxes::Range> ranges;
  int64_t longest = 0;

 private:
  Tensor listed(Device device, int64_t (*number)(Boxes::Range)) const {
    std::vector<int64_t> numbers(ranges.size());
    std::ranges::transform(ranges, numbers.begin(), number);
    return tensor(numbers, {.device = device});
  }
};

/// Along `dim`, counted from the end.
Tensor adaptive_sums(In x, int64_t dim, const EvenWindows& even) {
  const Tensor steps = arange(even.longest, {.device = x.device()});
  const Tensor places = clamp(even.firsts(x.device()).unsqueeze(1) + steps, {}, x.size(dim) - 1);
  const Tensor is_inside = steps < even.lengths(x.device()).unsqueeze(1);
  const Tensor windows = x.index_select(dim, places.flatten()).unflatten(dim, places.shape());
  return where(dim == -1 ? is_inside : is_inside.unsqueeze(2), windows, 0).sum(dim);
}

}  // namespace

Tensor max_pool2d(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return window_maxima(x, pooling_window("max_pool2d", x, kernel_size, options), false).values;
}

ValuesAndIndices max_pool2d_with_indices(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  const Window window = pooling_window("max_pool2d", x, kernel_size, options);
  const auto [values, taps] = window_maxima(x, window, true);
  const auto place = [&x, shape = values.shape()](const Slide& slide, int64_t dim, In tap) {
    return coordinates(shape, x.ndim() + dim, x.device()) * slide.stride + tap * slide.dilation - slide.padding;
  };
  const Tensor number = taps.to(int64);
  const Tensor row = floor_divide(number, window.columns.kernel);
  const Tensor column = number - row * window.columns.kernel;
  const Tensor index = place(window.rows, -2, row) * window.columns.input + place(window.columns, -1, column);
  return {values, where(taps < 0, -1, index)};
}

Tensor avg_pool2d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  constexpr const char* kName = "avg_pool2d";
  if (x.dtype() != int64) check_floating(kName, x.dtype());
  const Window window = pooling_window(kName, x, kernel_size, {options.stride, options.padding, 1, options.ceil_mode});
  const Tensor counts = divisors(window, options, x.device());
  const Tensor sums = window_sums(widened(x), window);
  return x.dtype() == int64 ? apply(kName, {Op::div, int64, int64}, {sums, counts}) : (sums / counts).to(x.dtype());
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
  const EvenWindows rows(x.size(-2), size[0]);
  const EvenWindows columns(x.size(-1), size[1]);
  const bool has_kernel =
      fusion::has_pooling_kernels(array_of(x)) && numel(size) > 0 && rows.longest + columns.longest <= kMostTaps;
  const Tensor sums = has_kernel ? box_sums(widened(x), {x.size(-2), x.size(-1), rows.ranges, columns.ranges})
                                 : adaptive_sums(adaptive_sums(widened(x), -2, rows), -1, columns);
  return (sums / (rows.lengths(x.device()).unsqueeze(1) * columns.lengths(x.device()))).to(x.dtype());
}

}  // namespace plait::nn::functional
