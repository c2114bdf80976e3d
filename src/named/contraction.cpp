// A contraction as one batched matrix product.

#include <algorithm>

#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

/// `groups` are the axes of the batch, the rows and the columns.
ContractionPlan::Factor plan_factor(Axes axes, const std::array<Axes, 3>& groups) {
  ContractionPlan::Factor factor{.rows = groups[1].size(), .columns = groups[2].size()};
  LayoutBuilder kept;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    const bool is_kept = has(groups[0], axes[d]) || has(groups[1], axes[d]) || has(groups[2], axes[d]);
    is_kept ? kept.add(axes[d]) : factor.summed.push_back(d);
  }
  for (const Axes group : groups)
    for (const AxisInfo* axis : group) factor.order.push_back(place_of(kept.axes(), axis));
  return factor;
}

/// Whether all the elements of `x` that feed an element of `to` are defined, aligned with `frame`.
Tensor defined_lines(Source x, const Layout& to, const Layout& frame) {
  LayoutBuilder kept;
  kept.add_if(x.layout.axes, to.axes, true);
  const Data all = reduced(Reduction::min, {x.layout, {x.data.mask, {}, x.data.extents}}, kept.layout());
  return aligned(all.values, kept.layout(), all.extents, frame);
}

/// The values of `x` as a batch of matrices.
Tensor matrices(Source x, const ContractionPlan::Factor& factor, const Layout& to, bool recorded) {
  Tensor values = logical(x.data.values, x.layout, x.data.extents);
  // The gradient multiplies all that feeds an undefined result by zero, which would turn an infinity into NaN.
  if (recorded && x.data.mask.defined() && values.numel() > 0)
    values = defined_or(defined_lines(x, to, plain(x.layout.axes)), values, 0);
  if (!factor.summed.empty()) values = values.sum(factor.summed).to(values.dtype());
  values = permuted(std::move(values), factor.order);
  if (factor.rows == 1 && factor.columns == 1) return values;

  const std::span<const Int> sizes = values.shape();
  Shape shape(sizes.begin(), sizes.end() - factor.rows - factor.columns);
  shape.push_back(product(sizes.subspan(shape.size(), factor.rows)));
  shape.push_back(product(sizes.last(factor.columns)));
  return values.reshape(shape);
}

/// Clears `mask` wherever an undefined element of `x` feeds the result.
void clear_undefined(const Tensor& mask, Source x, const Layout& to) {
  if (x.data.mask.defined()) mask.logical_and_(defined_lines(x, to, to));
}

}  // namespace

ContractionPlan plan_contraction(const Layout& a, const Layout& b, const Layout& to) {
  LayoutBuilder batch;
  LayoutBuilder rows;
  LayoutBuilder columns;
  for (const AxisInfo* axis : to.axes) {
    const bool is_row = !has(b.axes, axis);
    if (is_row && rows.axes().empty() && !columns.axes().empty()) {
      ContractionPlan plan = plan_contraction(b, a, to);
      plan.is_swapped = true;
      return plan;
    }
    (is_row ? rows : has(a.axes, axis) ? batch : columns).add(axis);
  }
  LayoutBuilder inner;
  for (const AxisInfo* axis : a.axes)
    if (has(b.axes, axis) && !has(to.axes, axis)) inner.add(axis);

  ContractionPlan plan{.left = plan_factor(a.axes, {batch.axes(), rows.axes(), inner.axes()}),
                       .right = plan_factor(b.axes, {batch.axes(), inner.axes(), columns.axes()})};
  for (const Axes group : {batch.axes(), rows.axes(), columns.axes()})
    for (const AxisInfo* axis : group) plan.result.push_back(place_of(to.axes, axis));
  return plan;
}

Data contracted(Source a, Source b, const Layout& to, const ContractionPlan& plan) {
  Data result{{}, {}, resolve("contract", to, {a, b})};
  const bool recorded = is_recorded(a.data) || is_recorded(b.data);
  const Tensor left = matrices(plan.is_swapped ? b : a, plan.left, to, recorded);
  const Tensor right = matrices(plan.is_swapped ? a : b, plan.right, to, recorded);
  Shape shape;
  for (const Int axis : plan.result) shape.push_back(result.extents[axis]);
  // Autocast may lower the product, but the dtype is part of a named tensor's type.
  result.values =
      with_shape(plan.left.columns == 0 ? mul(left, right).contiguous() : matmul(left, right).to(left.dtype()), shape);
  if (!to.is_plain() || !std::is_sorted(plan.result.begin(), plan.result.end())) {
    LayoutBuilder order;
    for (const Int axis : plan.result) order.add(to.axes[axis]);
    result = arranged({order.layout(), {result.values, {}, shape}}, to, result.extents);
  }

  if (a.data.mask.defined() || b.data.mask.defined()) result.mask = ones_like(result.values, {.dtype = bool_});
  if (empty_dropped_axis(a, to) != nullptr || empty_dropped_axis(b, to) != nullptr) {
    // A sum of no products is zero, though one side's empty sum times the other's infinity is not.
    result.values = where(result.values.new_zeros({}, {.dtype = bool_}), result.values, 0);
  } else {
    clear_undefined(result.mask, a, to);
    clear_undefined(result.mask, b, to);
  }
  return result;
}

}  // namespace plait::detail::named
