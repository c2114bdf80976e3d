// Integrals and derivatives of sampled functions.

#include <plait/ops/order.hpp>

#include "primitives/common.hpp"

namespace plait {
namespace {

/// `x` without `head` places at the start of `dim` and `tail` at its end, as far as it has them.
Tensor trimmed(In x, std::size_t dim, int64_t head, int64_t tail) {
  return x.narrow(dim, std::min(head, x.size(dim)), std::max<int64_t>(x.size(dim) - head - tail, 0));
}

/// The vector `x`, fit to broadcast along `dim` of `samples`.
Tensor laid_along(const char* name, In x, In samples, std::size_t dim) {
  if (x.ndim() != 1 || x.numel() != samples.size(dim))
    fail<ShapeError>("{}: the coordinates have shape {}, but there are {} samples along dimension {}", name, x.shape(),
                     samples.size(dim), dim);
  Tensor laid = x;
  for (int64_t d = 0; d < samples.ndim(); ++d)
    if (d != dim) laid = laid.unsqueeze(d);
  return laid;
}

/// The gaps between coordinates. Integers are subtracted before they are rounded.
Tensor gaps_between(In x, std::size_t dim, DType dtype) {
  return diff(x.to(x.is_floating_point() ? dtype : int64), 1, dim).to(dtype);
}

/// `total(areas, dim)`, of the trapezoids under `y`. They are `spacing` wide, or lie between those coordinates.
Tensor integrate(const char* name, In y, const Operand& spacing, Dim dim, Tensor (*total)(In, int64_t)) {
  const Tensor* x = spacing.tensor();
  check_not_bool(name, y.dtype());
  if (y.ndim() == 0) fail<DimensionError>("{}: the samples need a dimension, but are 0-d", name);
  const std::size_t d = wrap_dim(name, dim, y.ndim());
  const DType dtype = real_type(x != nullptr ? promote_types(y.dtype(), x->dtype()) : y.dtype());
  const Tensor heights = y.to(working_type(dtype));
  const Tensor doubled = trimmed(heights, d, 1, 0) + trimmed(heights, d, 0, 1);
  if (x == nullptr) return (total(doubled, d) * (spacing.number().to<double>() / 2)).to(dtype);
  check_not_bool(name, x->dtype());
  check_same_device(name, y, *x);
  Tensor places = x->ndim() == 1 ? laid_along(name, *x, y, d) : *x;
  while (places.ndim() < y.ndim()) places = places.unsqueeze(0);
  const Tensor widths = gaps_between(places, d, heights.dtype());
  broadcast_shapes(name, doubled.shape(), widths.shape());
  return (total(doubled * widths, d) / 2).to(dtype);
}

Tensor whole_area(In areas, int64_t dim) { return areas.sum(dim); }
Tensor areas_so_far(In areas, int64_t dim) { return areas.cumsum(dim); }

/// At each inner sample, the slope of the parabola through it and its neighbours, which are `gaps` apart.
Tensor inner_slopes(In f, std::size_t dim, const Operand& gaps) {
  if (gaps.tensor() == nullptr)
    return (trimmed(f, dim, 2, 0) - trimmed(f, dim, 0, 2)) / (2 * gaps.number().to<double>());
  const Tensor before = trimmed(*gaps.tensor(), dim, 0, 1), after = trimmed(*gaps.tensor(), dim, 1, 0);
  const Tensor middle = trimmed(f, dim, 1, 1), span = before + after;
  return (middle - trimmed(f, dim, 0, 2)) * (after / before / span) +
         (trimmed(f, dim, 2, 0) - middle) * (before / after / span);
}

Tensor slopes_along(In samples, std::size_t dim, const Operand& spacing, int64_t edge_order) {
  const int64_t length = samples.size(dim);
  if (length <= edge_order)
    fail<ShapeError>("gradient: an edge_order of {} needs more than {} samples along dimension {}", edge_order, length,
                     dim);
  const Tensor* x = spacing.tensor();
  if (x != nullptr) check_same_device("gradient", samples, *x);
  const DType dtype = real_type(x != nullptr ? promote_types(samples.dtype(), x->dtype()) : samples.dtype());
  const Tensor f = samples.to(working_type(dtype));
  const Tensor gaps = x != nullptr ? gaps_between(laid_along("gradient", *x, f, dim), dim, f.dtype()) : Tensor();
  const Tensor within = inner_slopes(f, dim, x != nullptr ? Operand(gaps) : spacing);
  const auto at_edge = [&](int64_t gap, int64_t neighbour) {
    const Tensor rise = f.narrow(dim, gap + 1, 1) - f.narrow(dim, gap, 1);
    const Tensor chord = x != nullptr ? rise / gaps.narrow(dim, gap, 1) : rise / spacing.number();
    // A chord of a parabola has the mean of the slopes at its ends.
    return edge_order == 1 ? chord : 2 * chord - within.narrow(dim, neighbour, 1);
  };
  return cat({at_edge(0, 0), within, at_edge(length - 2, length - 3)}, dim).to(dtype);
}

}  // namespace

Tensor trapezoid(In y, In x, Dim dim) { return integrate("trapezoid", y, x, dim, whole_area); }

Tensor trapezoid(In y, TrapezoidOptions options) {
  return integrate("trapezoid", y, options.dx, options.dim, whole_area);
}

Tensor cumulative_trapezoid(In y, In x, Dim dim) { return integrate("cumulative_trapezoid", y, x, dim, areas_so_far); }

Tensor cumulative_trapezoid(In y, TrapezoidOptions options) {
  return integrate("cumulative_trapezoid", y, options.dx, options.dim, areas_so_far);
}

std::vector<Tensor> gradient(In x, const GradientOptions& options) {
  check_not_bool("gradient", x.dtype());
  if (options.edge_order != 1 && options.edge_order != 2)
    fail<ValueError>("gradient: edge_order must be 1 or 2, not {}", options.edge_order);
  const Dims dims = options.dim.empty() ? dim_range(0, x.ndim()) : options.dim;
  if (x.ndim() == 0 && !dims.empty()) fail<DimensionError>("gradient: a 0-d tensor has no dimension {}", dims[0]);
  wrap_dims("gradient", dims, x.ndim());
  const std::vector<Operand>& spacing = options.spacing;
  if (spacing.size() > 1 && spacing.size() != dims.size())
    fail<ValueError>("gradient: there are {} spacings for {} dimensions", spacing.size(), dims.size());
  std::vector<Tensor> slopes;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Operand step = spacing.empty() ? Operand(1) : spacing[spacing.size() == 1 ? 0 : i];
    slopes.push_back(slopes_along(x, wrap_dim("gradient", dims[i], x.ndim()), step, options.edge_order));
  }
  return slopes;
}

}  // namespace plait
