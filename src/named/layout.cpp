#include "named/layout.hpp"

#include <numeric>

namespace plait::detail::named {
namespace {

/// The terms axis by axis, each axis from its highest digit to its lowest.
Dims digit_order(const Layout& layout) {
  Dims order;
  order.resize(layout.terms.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Int a, Int b) {
    const TermInfo& first = layout.terms[a];
    const TermInfo& second = layout.terms[b];
    if (first.axis != second.axis) return first.axis < second.axis;
    // Two digits have one divisor only if one of them is `% 1`, which is the lower.
    if (first.cut.divisor == second.cut.divisor) return first.cut.modulus != 1 && second.cut.modulus == 1;
    return first.cut.divisor > second.cut.divisor;
  });
  return order;
}

Cut first_cut(const Layout& layout, std::size_t axis) {
  return std::find_if(layout.terms.begin(), layout.terms.end(), [&](TermInfo term) { return term.axis == axis; })->cut;
}

/// The leading `extents` of `x`.
Tensor corner(Tensor x, const Shape& extents) {
  for (std::size_t d = 0; d < extents.size(); ++d)
    if (x.shape()[d] != extents[d]) x = x.narrow(d, 0, extents[d]);
  return x;
}

/// `aligned` as a view, or no tensor if the layouts cut a shared axis differently.
Tensor matched(const Tensor& x, const Layout& from, const Layout& to) {
  Dims order;
  Shape shape;
  for (const TermInfo& term : to.terms) {
    const std::size_t axis = place_of(from.axes, to.axes[term.axis]);
    if (axis == from.axes.size()) {
      shape.push_back(1);
      continue;
    }
    std::size_t d = 0;
    while (d < from.terms.size() && (from.terms[d].axis != axis || from.terms[d].cut != term.cut)) ++d;
    if (d == from.terms.size() || std::find(order.begin(), order.end(), d) != order.end()) return {};
    order.push_back(d);
    shape.push_back(x.shape()[d]);
  }
  return order.size() == from.terms.size() ? with_shape(permuted(x, order), shape) : Tensor();
}

/// `aligned` for a tensor with a dimension for each of `axes`.
Tensor cut_into_terms(const Tensor& x, Axes axes, const Layout& to) {
  Tensor whole = matched(x, plain(axes), plain(to.axes));
  const Shape extents = whole.shape();
  Shape slots = extents;
  for (std::size_t axis = 0; axis < slots.size(); ++axis)
    if (has(axes, to.axes[axis])) slots[axis] = first_cut(to, axis).slots(extents[axis]);
  if (slots != extents) {
    Tensor padded = whole.new_zeros(slots);
    corner(padded, extents).copy_(whole);
    whole = std::move(padded);
  }
  const Dims order = digit_order(to);
  Dims inverse = order;
  Shape digits;
  for (const Int d : order) {
    const TermInfo& term = to.terms[d];
    inverse[d] = digits.size();
    digits.push_back(has(axes, to.axes[term.axis]) ? term.cut.size(extents[term.axis]) : 1);
  }
  return permuted(with_shape(whole, digits), inverse);
}

/// `layout` with its terms cut again wherever `other` cuts the same axis, if those cuts fall within them evenly.
LayoutBuilder refined(const Layout& layout, const Layout& other) {
  LayoutBuilder result;
  const Dims order = digit_order(other);
  for (const TermInfo& term : layout.terms) {
    const AxisInfo* axis = layout.axes[term.axis];
    Cut rest = term.cut;
    for (const Int d : order) {
      const Cut cut = other.terms[d].cut;
      if (other.axes[other.terms[d].axis] != axis || cut.multiple != rest.multiple) continue;
      const Int lower = cut.divisor / rest.divisor;
      if (lower < 2 || cut.divisor % rest.divisor != 0 || lower == rest.modulus || !rest.can_split(lower)) continue;
      result.add(axis, {rest.multiple, cut.divisor, rest.modulus / lower});
      rest.modulus = lower;
    }
    result.add(axis, rest);
  }
  return result;
}

Tensor stored(const Tensor& x, const Shape& shape) { return (x.shape() == shape ? x : x.expand(shape)).contiguous(); }

bool is_split(const Layout& layout) { return layout.terms.size() > layout.axes.size(); }

/// Copies between the slots of a split, padded layout and its elements in logical order. The elements are not a view
/// of the slots, but their full blocks are one, and so is each last, partial block.
class BlockCopy {
 public:
  BlockCopy(const Layout& layout, bool into_slots)
      : layout_(layout), order_(digit_order(layout)), into_slots_(into_slots) {}

  void run(const Tensor& slots, const Tensor& elements) const { copy(permuted(slots, order_), elements, 0); }

 private:
  /// The two have the same shape before dimension `d`.
  void copy(const Tensor& digits, const Tensor& elements, std::size_t d) const {
    if (d == order_.size()) {
      into_slots_ ? digits.copy_(elements) : elements.copy_(digits);
      return;
    }
    const TermInfo& term = layout_.terms[order_[d]];
    const Int length = elements.size(d);
    if (d + 1 == order_.size() || layout_.terms[order_[d + 1]].axis != term.axis)
      return copy(digits.narrow(d, 0, length), elements, d + 1);
    const Int block = term.cut.divisor;
    const Int full = length / block;
    if (full > 0)
      copy(digits.narrow(d, 0, full), elements.narrow(d, 0, full * block).unflatten(d, {full, block}), d + 1);
    if (length % block > 0)
      copy(digits.narrow(d, full, 1), elements.narrow(d, full * block, length % block).unsqueeze(d), d + 1);
  }

  const Layout& layout_;
  Dims order_;
  bool into_slots_;
};

Tensor arranged_tensor(const Tensor& x, Source from, const Layout& to, const Shape& extents) {
  const Shape shape = physical_shape(to, extents);
  if (!from.layout.is_plain()) {
    // Cuts that nest make the two layouts permutations of one another, which saves a copy in logical order.
    const LayoutBuilder source = refined(from.layout, to);
    const LayoutBuilder target = refined(to, from.layout);
    const Tensor pieces = with_shape(x, physical_shape(source.layout(), from.data.extents));
    if (const Tensor view = matched(pieces, source.layout(), target.layout()); view.defined())
      return with_shape(stored(view, physical_shape(target.layout(), extents)), shape);
  }
  const bool is_empty = product(extents) == 0;
  if (!is_empty && to.is_padded && is_split(to)) {
    Tensor result = x.new_zeros(shape);
    BlockCopy(to, true).run(result, aligned(x, from.layout, from.data.extents, plain(to.axes)).expand(extents));
    return result;
  }
  if (!is_empty && from.layout.is_padded && is_split(from.layout) && to.terms.size() == from.layout.axes.size()) {
    Tensor result = to.is_padded ? x.new_zeros(shape) : x.new_empty(shape);
    BlockCopy(from.layout, false).run(x, matched(corner(result, extents), plain(to.axes), plain(from.layout.axes)));
    return result;
  }
  return stored(aligned(x, from.layout, from.data.extents, to), shape);
}

}  // namespace

void LayoutBuilder::add(const AxisInfo* axis, Cut cut) {
  const std::size_t place = place_of(axes(), axis);
  if (place == axes_.size()) axes_.push_back(axis);
  terms_.push_back({place, cut});
  is_padded_ |= cut.multiple > 1;
}

void LayoutBuilder::add_if(Axes axes, Axes other, bool is_shared) {
  for (const AxisInfo* axis : axes)
    if (has(other, axis) == is_shared) add(axis);
}

Layout plain(Axes axes) {
  static constexpr auto kWhole = [] {
    std::array<TermInfo, max_rank> terms{};
    for (std::size_t axis = 0; axis < terms.size(); ++axis) terms[axis].axis = axis;
    return terms;
  }();
  if (axes.size() > kWhole.size()) fail<DimensionError>("Named: {} axes are more than {}", axes.size(), max_rank);
  return {axes, {kWhole.data(), axes.size()}};
}

bool ends_with(const Layout& layout, const Layout& tail) {
  const auto same = [&](const TermInfo& a, const TermInfo& b) {
    return tail.axes[a.axis] == layout.axes[b.axis] && a.cut == b.cut;
  };
  return tail.terms.size() <= layout.terms.size() &&
         std::equal(tail.terms.rbegin(), tail.terms.rend(), layout.terms.rbegin(), same);
}

Tensor logical(const Tensor& x, const Layout& layout, const Shape& extents) {
  if (layout.is_plain()) return x;
  Shape slots = extents;
  for (std::size_t axis = 0; axis < slots.size(); ++axis) slots[axis] = first_cut(layout, axis).slots(extents[axis]);
  return corner(with_shape(permuted(x, digit_order(layout)), slots), extents);
}

Data logical(Source x) {
  return each(x.data, x.data.extents, [&](const Tensor& part) { return logical(part, x.layout, x.data.extents); });
}

Tensor aligned(const Tensor& x, const Layout& from, const Shape& extents, const Layout& to) {
  if (&from == &to) return x;
  if (Tensor view = matched(x, from, to); view.defined()) return view;
  return cut_into_terms(logical(x, from, extents), from.axes, to);
}

Data arranged(Source x, const Layout& to, const Shape& extents) {
  return each(x.data, extents, [&](const Tensor& part) { return arranged_tensor(part, x, to, extents); });
}

}  // namespace plait::detail::named
