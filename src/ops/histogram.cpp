// Counting values into bins.

#include <cmath>

#include <plait/ops/search.hpp>

#include "core/limits.hpp"
#include "primitives/selection/count.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// Checks the arguments of `bincount`.
int64_t bins_needed(In x, int64_t minlength) {
  if (!is_integer(x.dtype())) fail<TypeError>("bincount: needs integers, not {}; histc bins real numbers", x.dtype());
  check_rank("bincount", "the input", x, 1);
  if (minlength < 0) fail<ValueError>("bincount: minlength must not be negative, but is {}", minlength);
  const Tensor places = x.dtype() == uint64 ? as_indices("bincount", x, x) : x;
  int64_t count = minlength;
  if (x.numel() > 0) {
    const auto least = is_unsigned_integer(x.dtype()) ? 0 : places.min().item<int64_t>();
    const auto most = places.max().item<int64_t>();
    if (least < 0) fail<ValueError>("bincount: the elements must not be negative, but one is {}", least);
    if (most == INT64_MAX) fail<ValueError>("bincount: there cannot be a bin for every number up to {}", most);
    count = std::max(count, most + 1);
  }
  check_shape("bincount", {count});
  return count;
}

/// The outer edges of a histogram of `x`, as its working type holds them.
std::pair<double, double> histogram_range(In x, double low, double high) {
  const DType dtype = working_type(x.dtype());
  if (low == high && x.numel() > 0) {
    low = x.min().item<double>();
    high = x.max().item<double>();
  }
  const auto held = [&](double edge) { return round_to(dtype, edge).to<double>(); };
  if (!std::isfinite(held(low)) || !std::isfinite(held(high)))
    fail<ValueError>("histc: the range [{}, {}] is not finite in {}; give a min and a max that are", low, high, dtype);
  if (low > high) fail<ValueError>("histc: min {} exceeds max {}", low, high);
  if (held(low) < held(high)) return {held(low), held(high)};
  const FloatInfo limits = finfo(dtype);
  const double margin = std::max(1.0, std::abs(low) * limits.eps);
  return {held(std::max(low - margin, -limits.max)), held(std::min(high + margin, limits.max))};
}

/// The same, where each example has edges of its own.
std::pair<Tensor, Tensor> range_of_each_example(In x) {
  if (!holds_everywhere(isfinite(x)))
    fail<ValueError>("histc: the range of an example is not finite; give a min and a max that are");
  const FloatInfo limits = finfo(x.dtype());
  const Tensor low = x.min(), high = x.max();
  const Tensor margin = where(low < high, 0, maximum(low.abs() * limits.eps, 1));
  return {maximum(low - margin, -limits.max), minimum(high + margin, limits.max)};
}

// Scaling by a power of two changes no rounding, and keeps a huge range from overflowing.
constexpr double kSmallUnit = 0x1p-66;

/// The edges are numbers or 0-d tensors. `width` is their distance, times `unit`.
template <class Edge>
Tensor histogram(In x, int64_t bins, const Edge& low, const Edge& high, const Edge& unit, const Edge& width) {
  bool is_scaled = true;
  if constexpr (std::is_arithmetic_v<Edge>) is_scaled = unit != 1;
  const auto count = [&](In part) {
    const Tensor values = widened(part.detach()).flatten();
    const Tensor offsets = (is_scaled ? values * unit : values) - low * unit;
    // The order of these steps decides the bin of a value on an edge, and is PyTorch's.
    const Tensor bin = (offsets * bins / width).to(int64);
    // What is not counted goes to a spare bin.
    return count_values("histc", where((values >= low) & (values <= high), minimum(bin, bins - 1), bins), 0, bins + 1);
  };
  const Slabs slabs(x.shape(), 0, std::max(slab_elements(x.device()), bins));
  Tensor counts;
  slabs.for_each(
      [&](const Slab& slab) { counts = counts.defined() ? counts.add_(count(slab.of(x))) : count(slab.of(x)); });
  return counts.narrow(0, 0, bins).to(x.dtype());
}

}  // namespace

Tensor bincount(In x, BincountOptions options) {
  return count_values("bincount", x, 0, bins_needed(x, options.minlength));
}

Tensor bincount(In x, In weights, BincountOptions options) {
  check_same_device("bincount", x, weights);
  if (weights.shape() != x.shape())
    fail<ShapeError>("bincount: the weights have shape {}, but the input {}", weights.shape(), x.shape());
  const int64_t count = bins_needed(x, options.minlength);
  return bin_totals("bincount", x.to(int64), weights, count,
                    weights.dtype() == float32 ? float32 : widest_float(x.device()));
}

Tensor histc(In x, int64_t bins, double min, double max) {
  check_floating("histc", x.dtype());
  if (bins < 1 || bins >= kMostElements) fail<ValueError>("histc: cannot make {} bins", bins);
  const DType dtype = working_type(x.dtype());
  const double most_width = finfo(dtype).max / 2 / static_cast<double>(bins);
  if ((is_batched(x) || x.is_meta()) && min == max && x.numel() > 0) {
    const auto [low, high] = range_of_each_example(widened(x.detach()));
    const Tensor unit = where(high - low < most_width, ones_like(low), kSmallUnit);
    return histogram(x, bins, low, high, unit, high * unit - low * unit);
  }
  const auto [low, high] = histogram_range(x.detach(), min, max);
  const double unit = high - low < most_width ? 1 : kSmallUnit;
  return histogram(x, bins, low, high, unit, round_to(dtype, high * unit - low * unit).to<double>());
}

}  // namespace plait
