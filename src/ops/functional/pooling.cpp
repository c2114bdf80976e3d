// Pooling by windows of one size at even strides, and its inverse.

#include "ops/functional/pooling.hpp"

#include <cmath>

namespace plait::nn::functional {
namespace {

/// How the windows move along each dimension of places.
struct Pooling {
  Pooling(const char* name, In x, const Dims& kernel_size, const MaxPoolOptions& options, int64_t count) {
    check_pooled(name, x, count);
    const Shape kernel = sizes_of(name, "kernel_size", kernel_size, count, 1);
    const Shape stride = options.stride.empty() ? kernel : sizes_of(name, "stride", options.stride, count, 1);
    const Shape padding = sizes_of(name, "padding", options.padding, count, 0);
    const Shape dilation = sizes_of(name, "dilation", options.dilation, count, 1);
    for (int64_t d = 0; d < count; ++d) {
      if (padding[d] > kernel[d] / 2)
        fail<ValueError>("{}: padding {} must be at most half of kernel_size {}", name, padding, kernel);
      Slide slide{x.size(d - count), 0, kernel[d], stride[d], dilation[d], padding[d]};
      const int64_t room = slide.input + 2 * padding[d] - slide.extent() + (options.ceil_mode ? stride[d] - 1 : 0);
      if (room < 0)
        fail<ShapeError>("{}: a window spans {} places, but input {} has {} with its padding", name, slide.extent(),
                         x.shape(), slide.input + 2 * padding[d]);
      slide.output = room / stride[d] + 1;
      if (options.ceil_mode && slide.place(slide.output - 1, 0) >= slide.input) --slide.output;
      (d == count - 1 ? window.columns : d == count - 2 ? window.rows : depth) = slide;
      places.push_back(slide.output);
    }
    // Twice the number of a tap must fit in int32.
    if (std::max(window.taps(), depth.kernel) > INT32_MAX / 2)
      fail<ValueError>("{}: kernel_size {} is too large", name, kernel);
    Shape windows = with_places(x.shape(), places);
    for (const int64_t size : kernel) windows.push_back(size);
    check_shape(name, windows);
  }

  /// Over the images of `by_depth`, whose slices have so many places.
  Window across_slices(int64_t slice) const { return {depth, {slice, slice}}; }

  std::optional<ValuesAndIndices> try_plainly(In x, PlainPool::Kind kind, bool finds_places,
                                              int64_t divisor = 0) const {
    const PlainPool pool{{depth, window.rows, window.columns}, kind, finds_places, divisor};
    return try_plain_pool(pool, x, with_places(x.shape(), places));
  }

  Slide depth;
  Window window;
  /// Of the result.
  Shape places;
};

/// The slices come first, so that of ties the first in row-major order wins.
ValuesAndIndices volume_maxima(In x, const Pooling& pooling, bool finds_places) {
  const ValuesAndIndices within = window_maxima(by_slices(x), pooling.window, finds_places);
  const int64_t depth = pooling.depth.input, outputs = pooling.window.outputs();
  auto [values, among] = window_maxima(by_depth(within.values, depth), pooling.across_slices(outputs), finds_places);
  if (!finds_places) return {values, {}};
  among = among.flatten(1);
  const Tensor place = gather(by_depth(within.indices, depth).flatten(1), 1, clamp(among, 0, {}));
  return {values, where((among < 0) | (place < 0), -1, floor_divide(among, outputs) * pooling.window.inputs() + place)};
}

Tensor volume_means(In x, const Pooling& pooling, const AvgPoolOptions& options) {
  const Slide& depth = pooling.depth;
  const Tensor columns = by_depth(by_slices(x), depth.input);
  const Tensor sums =
      window_means(widened(columns), pooling.across_slices(pooling.window.inputs()), {.divisor_override = 1});
  Tensor means = window_means(sums.unflatten(2, {x.size(-2), x.size(-1)}), pooling.window, options);
  if (options.divisor_override) return means;
  const Tensor slices = places_within(depth, options.count_include_pad ? depth.padding : 0, x.device());
  return div(means, slices.view({depth.output, 1, 1}), {x.dtype() == int64 ? "trunc" : std::string_view()});
}

Tensor lp_pool(const char* name, In x, double p, const Dims& kernel_size, const LpPoolOptions& options, int64_t count) {
  if (std::isinf(p)) {
    const MaxPoolOptions windows{.stride = options.stride, .ceil_mode = options.ceil_mode};
    const auto greatest = [&](In y) { return max_pool(name, y, kernel_size, windows, count, false).values; };
    return p > 0 ? greatest(abs(x)) : -greatest(-abs(x));
  }
  if (p == 0) fail<ValueError>("{}: norm_type must not be 0", name);
  if (is_autocasting()) return autocast(kSingleOnGpu, lp_pool, name, x, p, kernel_size, options, count);
  const Tensor means = avg_pool(name, pow(widened(x), p), kernel_size,
                                {.stride = options.stride, .ceil_mode = options.ceil_mode}, count);
  // The choice stops the root's infinite slope at 0.
  const Tensor sums = where(means == 0, 0, means) * numel(sizes_of(name, "kernel_size", kernel_size, count, 1));
  return pow(sums, 1 / p).to(real_type(x.dtype()));
}

Shape unpooled_places(const char* name, In x, const Dims& kernel_size, const MaxUnpoolOptions& options, int64_t count) {
  const Shape kernel = sizes_of(name, "kernel_size", kernel_size, count, 1);
  const Shape stride = options.stride.empty() ? kernel : sizes_of(name, "stride", options.stride, count, 1);
  const Shape padding = sizes_of(name, "padding", options.padding, count, 0);
  const Dims& asked = options.output_size;
  if (!asked.empty() && (std::ssize(asked) < count || std::ssize(asked) > count + 2))
    fail<ValueError>("{}: output_size must have {} or {} numbers, not {}", name, count, count + 2, asked);
  Shape places;
  for (int64_t d = 0; d < count; ++d) {
    check_shape(name, {x.size(d - count), stride[d]});
    const int64_t usual = (x.size(d - count) - 1) * stride[d] + kernel[d] - 2 * padding[d];
    const int64_t size = asked.empty() ? usual : asked.end()[d - count];
    if (size <= usual - stride[d] || size >= usual + stride[d])
      fail<ValueError>("{}: output size {} is not in [{}, {}]", name, size, usual - stride[d] + 1,
                       usual + stride[d] - 1);
    if (size < 0)
      fail<ShapeError>("{}: padding {} leaves nothing of the result for input {}", name, padding, x.shape());
    places.push_back(size);
  }
  return places;
}

Tensor max_unpool(const char* name, In x, In indices, const Dims& kernel_size, const MaxUnpoolOptions& options,
                  int64_t count) {
  if (is_autocasting()) return autocast(kSingleOnCpu, max_unpool, name, x, indices, kernel_size, options, count);
  check_pooled(name, x, count);
  check_same_device(name, x, indices);
  if (indices.dtype() != int64) fail<TypeError>("{}: indices must be int64, not {}", name, indices.dtype());
  if (indices.shape() != x.shape())
    fail<ShapeError>("{}: indices {} must have the shape of input {}", name, indices.shape(), x.shape());
  const Shape places = unpooled_places(name, x, kernel_size, options, count);
  check_shape(name, with_places(x.shape(), places));
  const Tensor values = x.flatten(-count);
  check_each(name, indices, (indices >= 0) & (indices < numel(places)), "an index must be a place of the result");
  const Tensor at = indices.flatten(-count);
  const auto placed = [&](In given) {
    return scatter(given.new_zeros(ending_in(at.shape(), {numel(places)})), -1, at, given);
  };
  const Tensor y = unrecorded([&] { return placed(values); });
  // Unlike a scatter's, and as in PyTorch, the gradient goes to each of the windows that share a maximum.
  record(name, y, tangents(placed),
         wrt(
             values, [](In g, In at) { return gather(g, -1, at); }, at));
  return as_pooled(y, x, places, count == 2);
}

}  // namespace

void check_pooled(const char* name, In x, int64_t count) {
  check_places(name, x, count);
  if (x.size(-count - 1) == 0)
    fail<ShapeError>("{}: input {} has no channels; only the batch may be empty", name, x.shape());
}

ValuesAndIndices max_pool(const char* name, In x, const Dims& kernel_size, const MaxPoolOptions& options, int64_t count,
                          bool finds_places) {
  const Pooling pooling(name, x, kernel_size, options, count);
  check_not_bool(name, x.dtype());
  if (auto found = pooling.try_plainly(x, PlainPool::Kind::maximum, finds_places)) return std::move(*found);
  if (count == 2) return window_maxima(x, pooling.window, finds_places);
  const auto [values, indices] = count == 1 ? window_maxima(x.unsqueeze(-2), pooling.window, finds_places)
                                            : volume_maxima(x, pooling, finds_places);
  return {as_pooled(values, x, pooling.places, count == 3),
          finds_places ? as_pooled(indices, x, pooling.places, count == 3) : Tensor()};
}

Tensor avg_pool(const char* name, In x, const Dims& kernel_size, const AvgPoolOptions& options, int64_t count) {
  if (x.dtype() != int64) check_floating(name, x.dtype());
  const Pooling pooling(name, x, kernel_size, {options.stride, options.padding, 1, options.ceil_mode}, count);
  if (options.divisor_override == 0) fail<ValueError>("{}: divisor_override must not be 0", name);
  const auto kind = options.count_include_pad ? PlainPool::Kind::mean_with_padding : PlainPool::Kind::mean;
  if (auto found = pooling.try_plainly(x, kind, false, options.divisor_override.value_or(0)))
    return std::move(found->values);
  if (count == 2) return window_means(x, pooling.window, options);
  const Tensor y =
      count == 1 ? window_means(x.unsqueeze(-2), pooling.window, options) : volume_means(x, pooling, options);
  return as_pooled(y.to(x.dtype()), x, pooling.places);
}

Tensor max_pool1d(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", x, kernel_size, options, 1, false).values;
}

Tensor max_pool2d(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", x, kernel_size, options, 2, false).values;
}

Tensor max_pool3d(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool3d", single_on_cpu(x), kernel_size, options, 3, false).values;
}

ValuesAndIndices max_pool1d_with_indices(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", x, kernel_size, options, 1, true);
}

ValuesAndIndices max_pool2d_with_indices(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", x, kernel_size, options, 2, true);
}

ValuesAndIndices max_pool3d_with_indices(In x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool3d", x, kernel_size, options, 3, true);
}

Tensor avg_pool1d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", x, kernel_size, options, 1);
}

Tensor avg_pool2d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", x, kernel_size, options, 2);
}

Tensor avg_pool3d(In x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool3d", single_on_cpu(x), kernel_size, options, 3);
}

Tensor lp_pool1d(In x, Number norm_type, const Dims& kernel_size, const LpPoolOptions& options) {
  return lp_pool("lp_pool1d", x, norm_type, kernel_size, options, 1);
}

Tensor lp_pool2d(In x, Number norm_type, const Dims& kernel_size, const LpPoolOptions& options) {
  return lp_pool("lp_pool2d", x, norm_type, kernel_size, options, 2);
}

Tensor lp_pool3d(In x, Number norm_type, const Dims& kernel_size, const LpPoolOptions& options) {
  return lp_pool("lp_pool3d", single_on_cpu(x), norm_type, kernel_size, options, 3);
}

Tensor max_unpool1d(In x, In indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool1d", x, indices, kernel_size, options, 1);
}

Tensor max_unpool2d(In x, In indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool2d", x, indices, kernel_size, options, 2);
}

Tensor max_unpool3d(In x, In indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool3d", x, indices, kernel_size, options, 3);
}

}  // namespace plait::nn::functional
