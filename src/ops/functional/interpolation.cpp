#include <algorithm>
#include <cmath>

#include <plait/nn/resampling.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/filter.hpp"
#include "primitives/images/filter_weights.hpp"
#include "primitives/images/resize.hpp"

namespace plait::nn::functional {
namespace {

using Kind = Resampling::Kind;

Resampling nearest_places(const Resizing& resizing, bool is_exact) {
  const int64_t from = resizing.from, to = resizing.to;
  const bool ignores_factor = !is_exact && (to == from || to == 2 * from);
  const float step = ignores_factor ? static_cast<float>(from) / static_cast<float>(to) : resizing.step<float>();
  return {is_exact ? Kind::nearest_exact : Kind::nearest, from, to, step};
}

template <class T>
Resampling linear_places(const Resizing& resizing, bool aligns_corners) {
  const auto [from, to, factor] = resizing;
  const Kind kind = to == from ? Kind::same : aligns_corners ? Kind::linear_from_corner : Kind::linear;
  return {kind, from, to, resizing.step<T>(aligns_corners), std::is_same_v<T, double>};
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

struct InterpolationMode {
  std::string_view name;
  /// The dimensions of places that it takes, or 0 for one to three.
  int64_t rank = 0;
  std::optional<FilterKind> filter = {};
};
constexpr InterpolationMode kInterpolationModes[] = {
    {"nearest"},
    {"nearest-exact"},
    {"area"},
    {"linear", 1, FilterKind::linear},
    {"bilinear", 2, FilterKind::linear},
    {"trilinear", 3, FilterKind::linear},
    {"bicubic", 2, FilterKind::cubic},
    {"lanczos", 2, FilterKind::lanczos},
};

const InterpolationMode& checked_mode(In x, const InterpolateOptions& options) {
  const auto* const mode = std::ranges::find(kInterpolationModes, options.mode, &InterpolationMode::name);
  if (mode == std::end(kInterpolationModes))
    fail<ValueError>(R"(interpolate: mode must be "nearest", "nearest-exact", "area", "linear", "bilinear", )"
                     R"("trilinear", "bicubic" or "lanczos", not "{}")",
                     options.mode);
  if (!mode->filter && options.align_corners)
    fail<ValueError>(R"(interpolate: mode "{}" takes no align_corners)", mode->name);
  if (options.antialias && mode->rank != 2)
    fail<ValueError>(R"(interpolate: mode "{}" takes no antialias)", mode->name);
  if (mode->filter == FilterKind::lanczos && (!options.antialias || options.align_corners == true))
    fail<ValueError>(R"(interpolate: mode "lanczos" needs antialias, and cannot align corners)");
  if (mode->rank == 0 ? x.ndim() < 3 || x.ndim() > 5 : x.ndim() != mode->rank + 2)
    fail<DimensionError>(R"(interpolate: mode "{}" takes a batch, channels and places of rank {}, not shape {})",
                         mode->name, mode->rank == 0 ? "1 to 3" : std::to_string(mode->rank), x.shape());
  if (std::find(x.shape().begin() + 1, x.shape().end(), 0) != x.shape().end())
    fail<ShapeError>("interpolate: input {} is empty; only the batch may be", x.shape());
  if (!mode->name.starts_with("nearest") && (mode->rank != 2 || x.dtype() != uint8))
    check_floating("interpolate", x.dtype());
  return *mode;
}

}  // namespace

Tensor interpolate(In x, const InterpolateOptions& options) try {
  if (is_autocasting()) return autocast(kSingleOnGpu, interpolate, x, options);
  const InterpolationMode& mode = checked_mode(x, options);
  const std::vector<Resizing> resizings = resizings_of(x, options);
  const auto for_each_dim = [&](const auto& describe) {
    std::vector<decltype(describe(resizings[0]))> described(resizings.size());
    std::ranges::transform(resizings, described.begin(), describe);
    return described;
  };
  if (mode.name == "area") return filter_places(x, for_each_dim(area_weights));
  if (!mode.filter)
    return resize_places(
        x, for_each_dim([&](const Resizing& one) { return nearest_places(one, mode.name != "nearest"); }));

  const bool is_bytes = x.dtype() == uint8;
  const ResizeFilter filtering{*mode.filter, options.align_corners.value_or(false), options.antialias,
                               is_bytes || x.dtype() == float64};
  // Two neighbours in at most two dimensions are blended in one pass.
  if (filtering.kind == FilterKind::linear && mode.rank < 3 && !options.antialias && !is_bytes) {
    const auto places = filtering.is_double ? linear_places<double> : linear_places<float>;
    return resize_places(x, for_each_dim([&](const Resizing& one) { return places(one, filtering.aligns_corners); }));
  }
  auto bands = for_each_dim([&](const Resizing& one) { return filter_weights(one, filtering); });
  return (is_bytes ? filter_bytes : filter_places)(x, std::move(bands));
} catch (const std::bad_alloc&) {
  fail<StorageError>("interpolate: out of memory for the places that shape {} is resized to", x.shape());
}

}  // namespace plait::nn::functional
