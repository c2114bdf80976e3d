// Histograms whose bins are given by their edges.

#include <cmath>

#include <plait/ops/creation.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/ops/order.hpp>
#include <plait/ops/statistics.hpp>

#include "core/limits.hpp"
#include "primitives/selection/count.hpp"
#include "primitives/selection/search.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// The bins of one coordinate.
struct Bins {
  Tensor edges;
  /// Of the first edge and per unit, if arithmetic finds a value's bin to within one.
  double origin = 0, density = 0;

  int64_t count() const { return edges.numel() - 1; }
  Tensor holds(In values) const { return (values >= edges.select(0, 0)) & (values <= edges.select(0, -1)); }

  /// For a value that it does not hold, any number.
  Tensor place_of(const char* name, In values) const {
    if (density == 0) return minimum(places_in_sorted(name, edges, values, true), count()) - 1;
    const Tensor guess = clamp(((values - origin) * density + 0.5).to(int64), 0, count());
    return minimum(where(values < edges.index_select(0, guess), guess - 1, guess), count() - 1);
  }
};

/// Where each example has a range of its own.
Bins bins_of_each_example(const char* name, In values, int64_t count) {
  if (!holds_everywhere(isfinite(values))) fail<ValueError>("{}: the range of an example is not finite", name);
  const auto [low, high] = aminmax(widened(values));
  const Tensor margin = (low == high).to(low.dtype()) / 2;
  return {lerp(low - margin, high + margin, linspace(0, 1, count + 1, {low.dtype(), low.device()})).to(values.dtype())};
}

Bins equal_bins(const char* name, In values, int64_t count, std::span<const double> range) {
  if (count < 1 || count >= kMostElements) fail<ValueError>("{}: cannot make {} bins", name, count);
  double low = range.empty() ? 0 : range[0], high = range.empty() ? 1 : range[1];
  if (range.empty() && values.numel() > 0) {
    if (is_batched(values)) return bins_of_each_example(name, values, count);
    low = values.min().item<double>();
    high = values.max().item<double>();
  }
  const FloatInfo limits = finfo(values.dtype());
  if (!(low <= high && low >= -limits.max && high <= limits.max))
    fail<ValueError>("{}: [{}, {}] is not a finite range of {}", name, low, high, values.dtype());
  const double margin = low == high ? 0.5 : 0;
  const Tensor edges = linspace(low - margin, high + margin, count + 1, {values.dtype(), values.device()});
  const double width = (high - low) / static_cast<double>(count);
  const bool are_distinct = width > 16 * (std::max(-low, high) * limits.eps + limits.tiny) && high - low < limits.max;
  return {edges, low, are_distinct && !is_narrow_float(values.dtype()) ? 1 / width : 0};
}

Bins given_bins(const char* name, In points, In edges) {
  check_alike(name, points, edges);
  check_rank(name, "the edges", edges, 1);
  if (edges.numel() < 2) fail<ShapeError>("{}: a bin needs 2 edges, but there are {}", name, edges.numel());
  const Tensor own = row_major_copy(edges.detach()), upper = own.narrow(0, 1, own.numel() - 1);
  check_each(name, upper, upper >= own.narrow(0, 0, upper.numel()), "an edge must be at least the one before it");
  return {own};
}

/// `x` has the `coordinates` of a point for each place of `shape`.
class Points {
 public:
  Points(const char* name, In x, const Shape& shape, int64_t coordinates, const HistogramOptions& options)
      : name_(name), rows_(x.detach().reshape({numel(shape), coordinates})), options_(options) {
    check_floating(name, x.dtype());
    if (!options.weight) return;
    const Tensor* weights = options.weight->tensor();
    if (weights == nullptr) fail<TypeError>("{}: weight must be a tensor", name);
    check_alike(name, x, *weights);
    if (weights->shape() != shape && (numel(shape) != 1 || weights->numel() != 1))
      fail<ShapeError>("{}: the weights have shape {}, but the points {}", name, weights->shape(), shape);
    weights_ = weights->flatten();
  }

  std::pair<Tensor, std::vector<Tensor>> in_equal_bins(const Shape& counts) const {
    check_one_each(counts.size());
    const std::span<const double> range = options_.range;
    if (!range.empty() && range.size() != 2 * counts.size())
      fail<ValueError>("{}: range needs {} numbers, not {}", name_, 2 * counts.size(), range.size());
    std::vector<Bins> axes;
    for (std::size_t d = 0; d < counts.size(); ++d)
      axes.push_back(equal_bins(name_, rows_.select(1, d), counts[d], range.empty() ? range : range.subspan(2 * d, 2)));
    return in_bins(axes);
  }

  std::pair<Tensor, std::vector<Tensor>> between(const std::vector<Tensor>& edges) const {
    check_one_each(edges.size());
    std::vector<Bins> axes;
    axes.reserve(edges.size());
    for (const Tensor& own : edges) axes.push_back(given_bins(name_, rows_, own));
    return in_bins(axes);
  }

 private:
  void check_one_each(std::size_t given) const {
    if (given != rows_.size(1))
      fail<ShapeError>("{}: the points have {} coordinates, but there are bins for {}", name_, rows_.size(1), given);
  }

  /// The totals of the row-major `cells`, and then that of the points outside them.
  Tensor tally(const Slab& slab, const std::vector<Bins>& axes, int64_t cells) const {
    const Tensor rows = rows_.narrow(0, slab.first[0], slab.sizes[0]);
    Tensor places, is_inside;
    for (std::size_t d = 0; d < axes.size(); ++d) {
      const Tensor values = rows.select(1, d), own = axes[d].place_of(name_, values);
      places = d == 0 ? own : places * axes[d].count() + own;
      is_inside = d == 0 ? axes[d].holds(values) : is_inside & axes[d].holds(values);
    }
    places = where(is_inside, places, cells);
    if (!weights_.defined()) return count_values(name_, places, 0, cells + 1);
    return bin_totals(name_, places, slab.of(weights_), cells + 1, widest_float(rows.device()));
  }

  std::pair<Tensor, std::vector<Tensor>> in_bins(const std::vector<Bins>& axes) const {
    Shape shape;
    std::vector<Tensor> edges;
    for (const Bins& axis : axes) {
      shape.push_back(axis.count());
      edges.push_back(axis.edges);
    }
    check_shape(name_, shape);
    const int64_t cells = numel(shape);
    Tensor totals;
    Slabs({rows_.size(0)}, 0, std::max(slab_elements(rows_.device()), cells)).for_each([&](const Slab& slab) {
      totals = totals.defined() ? totals + tally(slab, axes, cells) : tally(slab, axes, cells);
    });
    totals = totals.narrow(0, 0, cells).view(shape);
    if (options_.density) {
      totals = totals.to(widest_float(totals.device())) / totals.sum();
      for (std::size_t d = 0; d < axes.size(); ++d)
        totals = (totals.movedim(d, -1) / diff(edges[d].to(totals.dtype()))).movedim(-1, d);
    }
    return {row_major_copy(totals.to(rows_.dtype())), edges};
  }

  const char* name_;
  Tensor rows_;
  Tensor weights_;
  const HistogramOptions& options_;
};

Points points_along_last(In x, const HistogramOptions& options) {
  if (x.ndim() < 2 || x.size(-1) == 0)
    fail<DimensionError>("histogramdd: shape {} is not [points..., coordinates]", x.shape());
  if (x.size(-1) > 64) fail<DimensionError>("histogramdd: {} coordinates need more than 64 dimensions", x.size(-1));
  return {"histogramdd", x, Shape(x.shape().begin(), x.shape().end() - 1), x.size(-1), options};
}

}  // namespace

std::pair<Tensor, Tensor> histogram(In x, int64_t bins, const HistogramOptions& options) {
  const auto [totals, edges] = Points("histogram", x, x.shape(), 1, options).in_equal_bins({bins});
  return {totals, edges[0]};
}

std::pair<Tensor, Tensor> histogram(In x, In bins, const HistogramOptions& options) {
  const auto [totals, edges] = Points("histogram", x, x.shape(), 1, options).between({bins});
  return {totals, edges[0]};
}

std::pair<Tensor, std::vector<Tensor>> histogramdd(In x, const Shape& bins, const HistogramOptions& options) {
  const Points points = points_along_last(x, options);
  Shape counts = bins;
  while (bins.size() == 1 && std::ssize(counts) < x.size(-1)) counts.push_back(bins[0]);
  return points.in_equal_bins(counts);
}

std::pair<Tensor, std::vector<Tensor>> histogramdd(In x, std::initializer_list<int64_t> bins,
                                                   const HistogramOptions& options) {
  return histogramdd(x, Shape(bins), options);
}

std::pair<Tensor, std::vector<Tensor>> histogramdd(In x, const std::vector<Tensor>& bins,
                                                   const HistogramOptions& options) {
  return points_along_last(x, options).between(bins);
}

}  // namespace plait
