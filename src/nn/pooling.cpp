#include <algorithm>

#include "nn/windows.hpp"
#include "primitives/kernels/granted.hpp"
#include "primitives/kernels/pool.hpp"
#include "primitives/linear_map.hpp"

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

/// The slabs of the inputs or the outputs of a pooling, whichever have `shape`. It reads `given`, and if it is done
/// whole it has `bytes` of temporaries besides any copy of that.
Slabs pooling_slabs(const Shape& shape, In given, const Window& window, double bytes, bool copies_strided = true) {
  const DType working = working_type(given.dtype());
  const double plane =
      static_cast<double>(window.inputs() + window.outputs()) * static_cast<double>(element_size(working));
  const auto planes = static_cast<double>(numel(batch_shape(shape)));
  // Threads stage a plane each, and take whole ones, so a large plane is cut and the channels are not.
  const bool has_large_planes = plane > Slabs::kMostWhole / 2;
  if (given.dtype() != float32 || (copies_strided && !given.is_contiguous()) || has_large_planes)
    bytes += planes * plane;
  if (working != float32) bytes += planes * plane;
  const bool keeps_channels = has_large_planes || has_channels_last(given);
  return {shape, dims_besides(shape, keeps_channels ? dim_bit(shape.size() - 3) : 0), bytes, given.device()};
}

/// Of a result that lies as the images `x` do.
Blueprint like_images(In x, const Shape& shape, DType dtype) {
  return {shape, dtype, x.device(), x.ndim() == 4 && has_channels_last(x)};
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
ValuesAndIndices whole_maxima(In x, const Window& window, bool finds_taps) {
  if (auto found = kernels::window_maxima(array_of(x), window, finds_taps)) {
    auto& [values, taps] = *found;
    return {wrap(std::move(values)), finds_taps ? wrap(std::move(taps)) : Tensor()};
  }
  const Scalar lowest = is_floating_point(x.dtype()) ? Scalar(-kInfinity) : Scalar(iinfo(x.dtype()).min);
  const Tensor windows = windows_of(x, window, lowest);
  const Tensor values = windows.amax({-4, -3});
  return {values, finds_taps ? chosen_taps(windows, values, window) : Tensor()};
}

/// The same, a slab at a time. Taps may be narrower than int32, and large ones are if they `are_temporary`.
ValuesAndIndices find_maxima(In x, const Window& window, bool finds_taps, bool are_temporary) {
  const NoGrad guard;
  const Shape shape = output_shape(x.shape(), window);
  const Slabs slabs =
      pooling_slabs(shape, x, window, are_temporary ? static_cast<double>(numel(shape)) * sizeof(int64_t) : 0);
  const Blueprint blueprint = like_images(x, shape, x.dtype());
  const auto maxima_of = [&](In part, const Window& own) {
    return whole_maxima(x.device().is_cpu() ? widened(part) : part, own, finds_taps);
  };
  if (slabs.is_single()) {
    const auto [values, taps] = maxima_of(x, window);
    return {blueprint.adopt(values), taps};
  }
  Mosaic values(slabs, blueprint);
  std::optional<Mosaic> taps;
  if (finds_taps) taps.emplace(slabs, Blueprint{shape, window.taps() <= INT8_MAX ? int8 : int32, x.device()});
  for (int64_t i = 0; i < slabs.count(); ++i) {
    const Region region = region_of_outputs(slabs[i], window);
    const ValuesAndIndices found = maxima_of(region.inputs.of(x), region.window);
    values.add(slabs[i], found.values);
    if (taps) taps->add(slabs[i], found.indices);
  }
  return {values.finish(), taps ? taps->finish() : Tensor()};
}

/// Sends each of `g` to the place of its window's chosen tap.
Tensor send_to_taps(In g, In taps, const Window& window) {
  // A second derivative goes through the composition.
  if (!is_recorded(g) && kernels::takes_maxima_gradient(array_of(g), array_of(taps), window)) {
    const Shape shape = input_shape(g.shape(), window);
    // Slabs are whole planes, since the kernel writes wherever a tap lies.
    const double planes = static_cast<double>(numel(shape)) * sizeof(float);
    const double bytes =
        (is_half(g.dtype()) ? planes : 0) + (g.is_contiguous() && taps.dtype() == int32 ? 0 : working_bytes(g, 2));
    const Slabs slabs(shape, dims_besides(batch_shape(shape), 0), bytes, g.device());
    return assemble(slabs, {shape, g.dtype(), g.device()}, [&](const Slab& slab) {
      return wrap(kernels::granted("max_pool2d",
                                   kernels::maxima_gradient(array_of(slab.of(g)), array_of(slab.of(taps)), window)));
    });
  }
  const Shape shape = windows_shape(g.shape(), window);
  Tensor shares = where(tap_numbers(shape, g.device()) == for_each_tap(taps), for_each_tap(widened(g)), 0);
  return overlap_add(std::move(shares), window);
}

ValuesAndIndices window_maxima(In x, const Window& window, bool finds_taps) {
  check_not_bool("max_pool2d", x.dtype());
  ValuesAndIndices found = find_maxima(x, window, finds_taps || is_recorded(x), finds_taps);
  const auto rule = [window](In g, In taps) { return send_to_taps(g, taps, window); };
  record("max_pool2d", found.values, wrt(x, rule, found.indices));
  return found;
}

struct BoxSums {
  Boxes boxes;

  Tensor forward(In x, bool is_adjoint = false) const {
    return wrap(kernels::granted("adaptive_avg_pool2d", kernels::box_sums(array_of(x), boxes, is_adjoint)));
  }
  Tensor adjoint(In y) const { return forward(y, true); }
};

/// The sum of each window, in the working type and with no history.
struct WindowSums {
  Window window;

  Tensor forward(In x) const {
    if (covers_image()) return widened(x).sum({-2, -1}, true);
    if (auto sums = kernels::window_sums(array_of(widened(x)), window, false)) return wrap(std::move(*sums));
    return widened(windows_of(x, window)).sum({-4, -3});
  }

  Tensor adjoint(In y) const {
    if (covers_image()) return y.expand(input_shape(y.shape(), window));
    if (auto spread = kernels::window_sums(array_of(y), window, true)) return wrap(std::move(*spread));
    return overlap_add(for_each_tap(y).expand(windows_shape(y.shape(), window)), window);
  }

  bool covers_image() const {
    const auto covers = [](const Slide& s) { return s.output == 1 && s.kernel - s.padding >= s.input; };
    return covers(window.rows) && covers(window.columns);
  }
};

/// For each window along `slide`, how many of its places lie within `margin` of the input.
Tensor places_within(const Slide& slide, int64_t margin, Device device) {
  const Tensor first = coordinates({slide.output}, 0, device) * slide.stride - slide.padding;
  return clamp(first + slide.kernel, {}, slide.input + margin) - clamp(first, -margin, {});
}

class WindowMeans {
 public:
  WindowMeans(const Window& window, const AvgPoolOptions& options, Device device) : window_(window) {
    if (options.divisor_override == 0) fail<ValueError>("avg_pool2d: divisor_override must not be 0");
    const auto margin = [&](const Slide& slide) { return options.count_include_pad ? slide.padding : 0; };
    const auto is_whole = [&](const Slide& slide) {
      return slide.padding <= margin(slide) && slide.span() - slide.padding <= slide.input + margin(slide);
    };
    if (options.divisor_override || (is_whole(window.rows) && is_whole(window.columns))) {
      rows_ = full({}, options.divisor_override.value_or(window.taps()), {.device = Device()});
    } else {
      rows_ = places_within(window.rows, margin(window.rows), device).unsqueeze(1);
      columns_ = places_within(window.columns, margin(window.columns), device);
    }
  }

  Tensor forward(In x) const {
    const Shape shape = output_shape(x.shape(), window_);
    const Slabs slabs = pooling_slabs(shape, x, window_, static_cast<double>(numel(shape)) * sizeof(float));
    return assemble(slabs, like_images(x, shape, x.dtype()), [&](const Slab& slab) {
      const Region region = region_of_outputs(slab, window_);
      const Tensor sums = WindowSums{region.window}.forward(region.inputs.of(x));
      return x.dtype() == int64 ? elementwise("avg_pool2d", {Op::div, int64, int64}, {sums, divisors(slab)})
                                : sums / divisors(slab);
    });
  }

  Tensor adjoint(In y) const {
    const Shape shape = input_shape(y.shape(), window_);
    const Slabs slabs = pooling_slabs(shape, y, window_, working_bytes(y), false);
    return assemble(slabs, {shape, y.dtype(), y.device()}, [&](const Slab& slab) {
      const Region region = region_of_inputs(slab, window_);
      return WindowSums{region.window}.adjoint(widened(region.outputs.of(y)) / divisors(region.outputs));
    });
  }

 private:
  Tensor divisors(const Slab& outputs) const {
    return columns_.defined() ? outputs.of(rows_) * outputs.of(columns_) : rows_;
  }

  Window window_;
  /// The factors of the divisors. If those are all the same, the first is 0-d and the second undefined.
  Tensor rows_, columns_;
};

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

  /// If so, they are few enough to be summed one by one.
  bool are_long() const {
    constexpr int64_t kLongestShort = 128;
    return longest > kLongestShort;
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
  if (even.are_long() && x.device().is_cpu()) {
    std::vector<Tensor> sums;
    for (const auto [first, end] : even.ranges)
      sums.push_back(widened(x.narrow(dim, first, end - first)).sum(dim, true));
    return cat(sums, dim);
  }
  const Tensor steps = arange(even.longest, {.device = x.device()});
  const Tensor places = clamp(even.firsts(x.device()).unsqueeze(1) + steps, {}, x.size(dim) - 1);
  const Tensor is_inside = steps < even.lengths(x.device()).unsqueeze(1);
  const Tensor windows = x.index_select(dim, places.flatten()).unflatten(dim, places.shape());
  return where(dim == -1 ? is_inside : is_inside.unsqueeze(2), widened(windows), 0).sum(dim);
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
  return {values, like_images(x, values.shape(), int64).adopt(where(taps < 0, -1, index))};
}

Tensor avg_pool2d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  constexpr const char* kName = "avg_pool2d";
  if (x.dtype() != int64) check_floating(kName, x.dtype());
  const Window window = pooling_window(kName, x, kernel_size, {options.stride, options.padding, 1, options.ceil_mode});
  return apply_linear(kName, WindowMeans(window, options, x.device()), x);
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
  const BoxSums boxes{{x.size(-2), x.size(-1), rows.ranges, columns.ranges}};
  const bool has_kernel = kernels::takes_box_sums(array_of(x), boxes.boxes);
  const auto means = [=](const Slab&, std::span<const Tensor> parts) {
    const Tensor& part = parts[0];
    const Tensor sums = has_kernel                       ? apply_linear(kName, boxes, part)
                        : columns.longest > rows.longest ? adaptive_sums(adaptive_sums(part, -1, columns), -2, rows)
                                                         : adaptive_sums(adaptive_sums(part, -2, rows), -1, columns);
    return sums / (rows.lengths(part.device()).unsqueeze(1) * columns.lengths(part.device()));
  };
  Shape shape = batch_shape(x.shape());
  const Dims planes = dims_besides(shape, 0);
  for (const int64_t length : size) shape.push_back(length);
  const Blueprint blueprint = like_images(x, shape, x.dtype());
  if (!has_kernel) return blueprint.adopt(means({}, std::array{x.device().is_cpu() ? x : widened(x)}));
  const double copy = is_half(x.dtype()) || !x.is_contiguous() ? working_bytes(x) : 0;
  const Slabs slabs(shape, planes, copy + static_cast<double>(numel(shape)) * sizeof(double), x.device());
  return blueprint.adopt(in_slabs(kName, slabs, blueprint, {&x, 1}, means));
}

}  // namespace plait::nn::functional
