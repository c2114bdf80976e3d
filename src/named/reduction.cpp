#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

const char* name_of(Reduction op) { return std::array{"sum", "mean", "max", "min"}[static_cast<std::size_t>(op)]; }

Tensor compute(Reduction op, const Tensor& x, const Dims& dims) {
  if (op == Reduction::sum) return x.sum(dims).to(x.dtype());
  return op == Reduction::mean ? x.mean(dims) : op == Reduction::max ? x.max(dims) : x.min(dims);
}

/// `x` has no padding.
Data reduced_terms(Reduction op, Source x, const Layout& to, const Shape& extents) {
  LayoutBuilder kept;
  Dims dims;
  for (std::size_t d = 0; d < x.layout.terms.size(); ++d) {
    const AxisInfo* axis = x.layout.axes[x.layout.terms[d].axis];
    has(to.axes, axis) ? kept.add(axis, x.layout.terms[d].cut) : dims.push_back(d);
  }
  // To `Tensor`, no dimensions mean all of them.
  if (dims.empty()) return arranged(x, to, extents);
  Data result{compute(op, x.data.values, dims), x.data.mask.defined() ? x.data.mask.all(dims) : Tensor(), {}};
  for (const AxisInfo* axis : kept.axes()) result.extents.push_back(extent_of(x, axis));
  if (kept.layout().terms.size() == to.terms.size() && ends_with(to, kept.layout())) return result;
  return arranged({kept.layout(), result}, to, extents);
}

}  // namespace

Data reduced(Reduction op, Source x, const Layout& to, Labels given) {
  const Shape extents = resolve(name_of(op), to, {x}, given);
  const bool is_extreme = op == Reduction::max || op == Reduction::min;
  if (const AxisInfo* axis = is_extreme ? empty_dropped_axis(x, to) : nullptr)
    fail<ShapeError>("{}: axis {} has extent 0, so there is no element to pick", name_of(op), axis->name);
  // An extreme is taken in logical order, so that a split does not change which of tied elements gets the gradient.
  if (x.layout.is_padded || (is_extreme && !x.layout.is_plain()))
    return reduced_terms(op, {plain(x.layout.axes), logical(x)}, to, extents);
  return reduced_terms(op, x, to, extents);
}

}  // namespace plait::detail::named
