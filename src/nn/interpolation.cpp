// Resampling, one dimension at a time. Places are worked out on the host in the precision that PyTorch uses, since
// rounding decides which neighbour is the nearest.

#include <algorithm>
#include <cmath>

#include "nn/windows.hpp"

namespace plait::nn::functional {
namespace {

struct Resizing {
  int64_t dim;
  int64_t from;
  int64_t to;
  /// What the caller asked for, if that is to be used instead of the ratio of the sizes.
  std::optional<double> factor;

  /// The distance in the input between neighbours in the output.
  template <class T>
  T step() const {
    return factor ? static_cast<T>(1 / *factor) : static_cast<T>(from) / static_cast<T>(to);
  }
};

Tensor at_places(In x, int64_t dim, const std::vector<int64_t>& places) {
  return x.index_select(dim, tensor(places, {.device = x.device()}));
}

Tensor resize_nearest(In x, Resizing resizing, bool is_exact) {
  const auto [dim, from, to, factor] = resizing;
  if (!is_exact && (to == from || to == 2 * from)) resizing.factor.reset();
  const auto step = resizing.step<float>();
  std::vector<int64_t> places(to);
  bool repeats = to % from == 0;
  for (int64_t i = 0; i < to; ++i) {
    const auto place = static_cast<float>((static_cast<double>(i) + (is_exact ? 0.5 : 0)) * step);
    places[i] = std::min(static_cast<int64_t>(place), from - 1);
    repeats = repeats && places[i] == i / (to / from);
  }
  // The gradient of a repetition is a sum, which is far cheaper than a scatter.
  return repeats ? x.repeat_interleave(to / from, dim) : at_places(x, dim, places);
}

template <class T>
Tensor resize_linear(In x, const Resizing& resizing, bool aligns_corners) {
  const auto [dim, from, to, factor] = resizing;
  if (to == from) return x.clone();
  const T step = !aligns_corners ? resizing.step<T>() : to > 1 ? static_cast<T>(from - 1) / static_cast<T>(to - 1) : 0;
  std::vector<int64_t> before(to);
  std::vector<int64_t> after(to);
  std::vector<T> shares(to);
  for (int64_t i = 0; i < to; ++i) {
    const auto own = static_cast<T>(i);
    const T place = aligns_corners ? step * own : std::max<T>(std::fma(step, own + T{0.5}, T{-0.5}), 0);
    before[i] = std::min(static_cast<int64_t>(place), from - 1);
    after[i] = std::min(before[i] + 1, from - 1);
    shares[i] = std::min<T>(place - static_cast<T>(before[i]), 1);
  }
  Shape shape{to};
  shape.resize(x.ndim() - dim, 1);
  const Tensor share = tensor(shares, shape, {.dtype = x.dtype(), .device = x.device()});
  return at_places(x, dim, before) * (1 - share) + at_places(x, dim, after) * share;
}

std::vector<Resizing> resizings_of(In x, const InterpolateOptions& options) {
  const int64_t count = x.ndim() - 2;
  const std::vector<double>& factors = options.scale_factor;
  if (options.size.empty() == factors.empty()) fail<ValueError>("interpolate: give either size or scale_factor");
  if (factors.empty() && options.recompute_scale_factor)
    fail<ValueError>("interpolate: recompute_scale_factor needs scale_factor, not size");
  if (factors.size() > 1 && std::ssize(factors) != count)
    fail<ValueError>("interpolate: input {} needs one scale_factor or {}, not {}", x.shape(), count, factors.size());
  const Shape sizes = factors.empty() ? sizes_of("interpolate", "size", options.size, count, 1) : Shape();
  std::vector<Resizing> resizings;
  Shape shape = x.shape();
  for (int64_t d = count - 1; d >= 0; --d) {
    Resizing resizing{d + 2, x.size(d + 2), factors.empty() ? sizes[d] : 0, {}};
    if (!factors.empty()) {
      const double factor = factors[factors.size() == 1 ? 0 : d];
      const double size = std::floor(static_cast<double>(resizing.from) * factor);
      if (!(size >= 1 && size <= INT32_MAX))
        fail<ValueError>("interpolate: scale_factor {} turns {} places into {}", factor, resizing.from, size);
      resizing.to = static_cast<int64_t>(size);
      if (!options.recompute_scale_factor) resizing.factor = factor;
    }
    shape[resizing.dim] = resizing.to;
    resizings.push_back(resizing);
  }
  check_shape("interpolate", shape);
  return resizings;
}

}  // namespace

Tensor interpolate(In x, const InterpolateOptions& options) try {
  const std::string_view mode = options.mode;
  const bool is_nearest = mode == "nearest" || mode == "nearest-exact";
  if (!is_nearest && mode != "linear" && mode != "bilinear")
    fail<ValueError>(R"(interpolate: mode must be "nearest", "nearest-exact", "linear" or "bilinear", not "{}")", mode);
  if (is_nearest && options.align_corners) fail<ValueError>(R"(interpolate: mode "{}" takes no align_corners)", mode);
  if (!is_nearest) check_floating("interpolate", x.dtype());
  if (is_nearest ? x.ndim() < 3 || x.ndim() > 5 : x.ndim() != (mode == "linear" ? 3 : 4))
    fail<DimensionError>(R"(interpolate: mode "{}" takes a batch, channels and {} of places, not shape {})", mode,
                         is_nearest ? "1 to 3 dimensions" : (mode == "linear" ? "1 dimension" : "2 dimensions"),
                         x.shape());
  if (std::find(x.shape().begin() + 1, x.shape().end(), 0) != x.shape().end())
    fail<ShapeError>("interpolate: input {} is empty; only the batch may be", x.shape());

  const bool aligns_corners = options.align_corners.value_or(false);
  // A gradient is a sum, even where the values are only copied.
  Tensor y = is_nearest && !is_recorded(x) ? x : widened(x);
  for (const Resizing& resizing : resizings_of(x, options)) {
    y = is_nearest             ? resize_nearest(y, resizing, mode == "nearest-exact")
        : x.dtype() == float64 ? resize_linear<double>(y, resizing, aligns_corners)
                               : resize_linear<float>(y, resizing, aligns_corners);
  }
  return y.to(x.dtype());
} catch (const std::bad_alloc&) {
  fail<StorageError>("interpolate: out of memory for the places that shape {} is resized to", x.shape());
}

}  // namespace plait::nn::functional
