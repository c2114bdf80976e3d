#pragma once

// Moving between layouts. Every function takes a tensor with a dimension for each term of the layout that it is given.

#include <algorithm>
#include <string>

#include <plait/autograd.hpp>
#include <plait/named/engine.hpp>

#include "core/fail.hpp"
#include "primitives/batching.hpp"

namespace plait::detail::named {

/// A layout that is put together at run time.
class LayoutBuilder {
 public:
  void add(const AxisInfo* axis, Cut cut = {});
  /// Adds each of `axes` that `other` has, or each that it lacks.
  void add_if(Axes axes, Axes other, bool is_shared);
  [[nodiscard]] Axes axes() const { return {axes_.data(), axes_.size()}; }
  /// Points into this object.
  [[nodiscard]] Layout layout() const { return {axes(), {terms_.data(), terms_.size()}, is_padded_}; }

 private:
  InlineVector<const AxisInfo*, 8> axes_;
  InlineVector<TermInfo, 8> terms_;
  bool is_padded_ = false;
};

/// `axes.size()` if it is not there.
inline std::size_t place_of(Axes axes, const AxisInfo* axis) {
  std::size_t place = 0;
  while (place < axes.size() && axes[place] != axis) ++place;
  return place;
}
inline bool has(Axes axes, const AxisInfo* axis) { return place_of(axes, axis) < axes.size(); }
inline Int extent_of(Source x, const AxisInfo* axis) { return x.data.extents[place_of(x.layout.axes, axis)]; }
/// The product of the extents of some of `x`'s axes.
Int count_along(Source x, Axes axes);
/// An axis of `x` that has no elements and is not in `to`, or null.
const AxisInfo* empty_dropped_axis(Source x, const Layout& to);

/// Throws ShapeError unless `layout` can have these extents.
void check_extents(const char* operation, const Layout& layout, const Shape& extents);
void check_same_device(const char* operation, Source a, Source b);
/// As in `Row=2 Col=4`.
std::string describe(Axes axes, const Shape& extents);

inline bool is_recorded(const Data& x) { return autograd::is_recorded(x.values); }

/// `values` where `mask` is true, and `fallback` elsewhere. A gradient keeps a copy of the mask, because any later
/// write to the elements also writes their mask.
inline Tensor defined_or(const Tensor& mask, const Tensor& values, Scalar fallback) {
  return where(autograd::is_recorded(values) ? mask.clone() : mask, values, fallback);
}

/// Applies `f` to the values and to any mask.
template <class F>
Data each(const Data& x, const Shape& extents, const F& f) {
  return {f(x.values), x.mask.defined() ? f(x.mask) : Tensor(), extents};
}

/// A whole term for each axis.
Layout plain(Axes axes);

/// `reshape`, but no operation at all if the shape is right already.
inline Tensor with_shape(Tensor x, const Shape& shape) { return x.shape() == shape ? std::move(x) : x.reshape(shape); }
/// Likewise for `permute`.
inline Tensor permuted(Tensor x, const Dims& order) {
  return std::is_sorted(order.begin(), order.end()) ? std::move(x) : x.permute(order);
}

/// Whether the last terms of `layout` are all those of `tail`, which `Tensor` then broadcasts with no help.
bool ends_with(const Layout& layout, const Layout& tail);

/// A dimension for each axis, and no padding. A view, unless the terms of a split axis lie apart.
Tensor logical(const Tensor& x, const Layout& layout, const Shape& extents);
Data logical(Source x);

/// `x` with a dimension for each term of `to`, of size 1 where `from` lacks the axis. A view if the two cut and pad
/// their shared axes alike.
Tensor aligned(const Tensor& x, const Layout& from, const Shape& extents, const Layout& to);

/// `x` as a contiguous tensor of the layout `to`, which has all of its axes and has the given extents.
Data arranged(Source x, const Layout& to, const Shape& extents);

}  // namespace plait::detail::named
