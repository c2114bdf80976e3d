// The checks that are left for run time.

#include <algorithm>

#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

void check_agreement(const char* operation, Source a, Source b) {
  check_same_device(operation, a, b);
  for (std::size_t place = 0; place < a.layout.axes.size(); ++place) {
    const AxisInfo* axis = a.layout.axes[place];
    if (axis->extent || !has(b.layout.axes, axis) || a.data.extents[place] == extent_of(b, axis)) continue;
    fail<ShapeError>("{}: axis {} has extent {} in one operand and {} in another", operation, axis->name,
                     a.data.extents[place], extent_of(b, axis));
  }
}

/// The templates have made sure that it is there.
Int number_for(const AxisInfo* axis, Labels labels) {
  return std::find_if(labels.begin(), labels.end(), [&](Label label) { return label.axis == axis; })->number;
}

Int find_extent(const AxisInfo* axis, std::initializer_list<Source> operands, Labels given) {
  if (axis->extent) return *axis->extent;
  for (const Source& operand : operands)
    if (has(operand.layout.axes, axis)) return extent_of(operand, axis);
  return number_for(axis, given);
}

}  // namespace

void check_same_device(const char* operation, Source a, Source b) {
  const Device first = a.data.values.device();
  const Device second = b.data.values.device();
  if (first != second)
    fail<DeviceError>("{}: the operands are on {} and {}; move one with to()", operation, first, second);
}

void check_extents(const char* operation, const Layout& layout, const Shape& extents) {
  Int slots = 1;
  for (const auto& [place, cut] : layout.terms) {
    const std::string_view name = layout.axes[place]->name;
    const Int extent = extents[place];
    if (extent < 0) fail<ShapeError>("{}: axis {} has the negative extent {}", operation, name, extent);
    if (extent > INT64_MAX - cut.multiple || __builtin_mul_overflow(slots, std::max<Int>(cut.size(extent), 1), &slots))
      fail<ShapeError>("{}: {} has too many elements", operation, describe(layout.axes, extents));
    if (cut.divisor > 1 && cut.slots(extent) % cut.divisor != 0)
      fail<ShapeError>("{}: axis {} has extent {}, which its split by {} does not divide; pad it to a multiple of that",
                       operation, name, extent, cut.divisor);
  }
}

Shape resolve(const char* operation, const Layout& to, std::initializer_list<Source> operands, Labels given) {
  for (const Source* a = operands.begin(); a != operands.end(); ++a)
    for (const Source* b = a + 1; b != operands.end(); ++b) check_agreement(operation, *a, *b);
  if (operands.size() > 0 && &operands.begin()->layout == &to) return operands.begin()->data.extents;
  Shape extents;
  for (const AxisInfo* axis : to.axes) extents.push_back(find_extent(axis, operands, given));
  check_extents(operation, to, extents);
  return extents;
}

Shape physical_shape(const Layout& layout, const Shape& extents) {
  Shape shape;
  for (const TermInfo& term : layout.terms) shape.push_back(term.cut.size(extents[term.axis]));
  return shape;
}

Shape locate(const char* operation, Source x, Labels indices) {
  Shape place;
  for (const auto& [axis, cut] : x.layout.terms) {
    const Int index = number_for(x.layout.axes[axis], indices);
    if (index < 0 || index >= x.data.extents[axis])
      fail<IndexError>("{}: index {} is out of range for axis {} of extent {}", operation, index,
                       x.layout.axes[axis]->name, x.data.extents[axis]);
    place.push_back(cut.modulus == 0 ? index / cut.divisor : index / cut.divisor % cut.modulus);
  }
  return place;
}

Int count_along(Source x, Axes axes) {
  Int count = 1;
  for (const AxisInfo* axis : axes) count *= extent_of(x, axis);
  return count;
}

const AxisInfo* empty_dropped_axis(Source x, const Layout& to) {
  for (std::size_t place = 0; place < x.layout.axes.size(); ++place)
    if (x.data.extents[place] == 0 && !has(to.axes, x.layout.axes[place])) return x.layout.axes[place];
  return nullptr;
}

std::string describe(Axes axes, const Shape& extents) {
  std::string text;
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    text += fmt::format("{}{}={}", axis == 0 ? "" : " ", axes[axis]->name, extents[axis]);
  return text;
}

}  // namespace plait::detail::named
