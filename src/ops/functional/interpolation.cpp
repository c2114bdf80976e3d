#include <algorithm>
#include <cmath>

#include <plait/nn/pooling.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/resize.hpp"

namespace plait::nn::functional {
namespace {

struct Resizing {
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

using Kind = Resampling::Kind;

Resampling nearest_places(Resizing resizing, bool is_exact) {
  const auto [from, to, factor] = resizing;
  if (!is_exact && (to == from || to == 2 * from)) resizing.factor.reset();
  return {is_exact ? Kind::nearest_exact : Kind::nearest, from, to, resizing.step<float>()};
}

template <class T>
Resampling linear_places(const Resizing& resizing, bool aligns_corners) {
  const auto [from, to, factor] = resizing;
  const T step = !aligns_corners ? resizing.step<T>() : to > 1 ? static_cast<T>(from - 1) / static_cast<T>(to - 1) : 0;
  const Kind kind = to == from ? Kind::same : aligns_corners ? Kind::linear_from_corner : Kind::linear;
  return {kind, from, to, step, std::is_same_v<T, double>};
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
  for (int64_t d = 0; d < count; ++d) {
    Resizing resizing{x.size(d + 2), factors.empty() ? sizes[d] : 0, {}};
    if (!factors.empty()) {
      const double factor = factors[factors.size() == 1 ? 0 : d];
      const double size = std::floor(static_cast<double>(resizing.from) * factor);
      if (!(size >= 1 && size <= INT32_MAX))
        fail<ValueError>("interpolate: scale_factor {} turns {} places into {}", factor, resizing.from, size);
      resizing.to = static_cast<int64_t>(size);
      if (!options.recompute_scale_factor) resizing.factor = factor;
    }
    shape[d + 2] = resizing.to;
    resizings.push_back(resizing);
  }
  check_shape("interpolate", shape);
  return resizings;
}

}  // namespace

Tensor interpolate(In x, const InterpolateOptions& options) try {
  if (is_autocasting()) return autocast(kSingleOnGpu, interpolate, x, options);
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
  std::vector<Resampling> places;
  for (const Resizing& resizing : resizings_of(x, options)) {
    places.push_back(is_nearest             ? nearest_places(resizing, mode == "nearest-exact")
                     : x.dtype() == float64 ? linear_places<double>(resizing, aligns_corners)
                                            : linear_places<float>(resizing, aligns_corners));
  }
  return resize_places(x, std::move(places));
} catch (const std::bad_alloc&) {
  fail<StorageError>("interpolate: out of memory for the places that shape {} is resized to", x.shape());
}

}  // namespace plait::nn::functional
