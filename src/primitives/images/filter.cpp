#include "primitives/images/filter.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

using ir::Band;

/// It is banded too, because neither end of a row lies before that of the row above.
Band transposed(const Band& band) {
  Band result{.from = band.to(), .firsts = std::vector<int64_t>(band.from), .counts = std::vector<int64_t>(band.from)};
  for (int64_t i = 0; i < band.to(); ++i) {
    for (int64_t place = band.firsts[i]; place < band.firsts[i] + band.counts[i]; ++place) {
      if (result.counts[place] == 0) result.firsts[place] = i;
      result.counts[place] = i + 1 - result.firsts[place];
      result.width = std::max(result.width, result.counts[place]);
    }
  }
  result.weights.resize(band.from * result.width);
  for (int64_t i = 0; i < band.to(); ++i)
    for (int64_t k = 0, place = band.firsts[i]; k < band.counts[i]; ++k, ++place)
      result.weights[place * result.width + i - result.firsts[place]] = band.weights[i * band.width + k];
  return result;
}

/// Along the middle dimension of three.
struct BandProduct {
  const Band& band;

  std::optional<Tensor> kernel(In x) const {
    return wrap_found(
        kernels::ask(ir::Filter{band}, {&array_of(x)}).result({{x.size(0), band.to(), x.size(2)}, x.dtype()}));
  }

  Tensor twin(In x) const {
    const TensorOptions there{.device = x.device()};
    const Tensor taps = arange(band.width, there), is_tap = taps < tensor(band.counts, there).unsqueeze(1);
    const Tensor places = where(is_tap, tensor(band.firsts, there).unsqueeze(1) + taps, 0);
    const Tensor weights = tensor(band.weights, {band.to(), band.width, 1}, {x.dtype(), x.device()});
    const Tensor read = x.index_select(1, places.flatten()).unflatten(1, {band.to(), band.width});
    return where(is_tap.unsqueeze(2), read * weights, 0).sum(2);
  }

  Tensor batched(const Batcher& batch, In x) const {
    return batch.unmerged(compute(*this, batch.merged(x)), x.size(0));
  }
};

Tensor filter_along(In x, int64_t dim, const Band& band) {
  Shape shape = x.shape();
  const int64_t outer = numel(Shape(shape.begin(), shape.begin() + dim));
  const int64_t inner = numel(Shape(shape.begin() + dim + 1, shape.end()));
  shape[dim] = band.to();
  return compute(BandProduct{band}, x.reshape({outer, band.from, inner})).reshape(shape);
}

/// Goes through the dimensions of places in `order`, with `pass(images, dim, index of the band)`. The images are a slab
/// of `x` in `dtype`, with their dimensions in the order of memory.
template <class Pass>
Tensor filter_in_slabs(In x, const std::vector<Band>& bands, const Dims& order, DType dtype, bool has_channels_last,
                       const Pass& pass) {
  Shape shape = x.shape();
  for (const int64_t d : order) shape[d + 2] = bands[d].to();
  check_shape("interpolate", shape);
  const double bytes = 2.0 * static_cast<double>(std::max(x.numel(), numel(shape)) * element_size(dtype));
  const Slabs slabs(shape, has_channels_last ? Dims{0} : Dims{0, 1}, bytes, x.device());
  return assemble(slabs, {shape, x.dtype(), x.device(), has_channels_last}, [&](const Slab& slab) {
    Tensor y = slab.of(x).to(dtype);
    if (order.empty()) return y.clone();
    if (has_channels_last) y = y.movedim(1, -1);
    for (const int64_t d : order) y = pass(y, d + (has_channels_last ? 1 : 2), d);
    return has_channels_last ? y.movedim(-1, 1) : y;
  });
}

Dims changed_dims(const std::vector<Band>& bands) {
  Dims dims;
  for (int64_t d = 0; d < std::ssize(bands); ++d)
    if (bands[d].to() > 0) dims.push_back(d);
  return dims;
}

struct SeparableFilter {
  static constexpr const char* kName = "interpolate";

  std::shared_ptr<const std::vector<Band>> bands;
  bool has_channels_last;
  bool is_adjoint = false;

  Tensor run(In x) const {
    if (!is_adjoint) return filtered(x, *bands);
    std::vector<Band> adjoints;
    for (const Band& band : *bands) adjoints.push_back(band.to() > 0 ? transposed(band) : Band());
    return filtered(x, adjoints);
  }

  Tensor filtered(In x, const std::vector<Band>& by) const {
    // The last dimension costs the most, so it goes when the others are smallest: after they shrink, or before they
    // grow.
    Dims order;
    for (const int64_t d : changed_dims(by))
      if (by[d].to() <= by[d].from) order.push_back(d);
    for (int64_t d = std::ssize(by); d-- > 0;)
      if (by[d].to() > by[d].from) order.push_back(d);
    return filter_in_slabs(x, by, order, working_type(x.dtype()), has_channels_last,
                           [&](In y, int64_t dim, int64_t d) { return filter_along(y, dim, by[d]); });
  }

  Tensor batched(const Batcher& batch, In x) const {
    return batch.unmerged(compute(*this, batch.merged(x)), x.size(0));
  }
};

/// Rounds the weights to as many binary places as keep the largest within 16 bits, and returns how many.
int to_fixed_point(Band& band) {
  constexpr int kMostPlaces = 22;
  const double largest = std::ranges::max(band.weights);
  int places = 0;
  while (places < kMostPlaces && std::round(std::ldexp(largest, places + 1)) < 1 << 15) ++places;
  for (double& weight : band.weights) weight = std::ldexp(std::round(std::ldexp(weight, places)), -places);
  return places;
}

}  // namespace

Tensor filter_places(In x, std::vector<Band> bands) {
  return apply_linear(SeparableFilter{std::make_shared<std::vector<Band>>(std::move(bands)), has_channels_last(x)}, x);
}

Tensor filter_bytes(In x, std::vector<Band> bands) {
  Dims order = changed_dims(bands);
  std::ranges::reverse(order);
  // The sums are below 2^9, and must be exact.
  DType exact = float32;
  for (const int64_t d : order)
    if (to_fixed_point(bands[d]) + 9 > std::numeric_limits<float>::digits) exact = float64;
  return filter_in_slabs(x, bands, order, exact, has_channels_last(x), [&](In y, int64_t dim, int64_t d) {
    return clamp(floor(filter_along(y, dim, bands[d]) + 0.5), 0, 255);
  });
}

}  // namespace plait
