// Changes of layout and of axes.

#include "named/layout.hpp"

namespace plait::detail::named {

Data rearranged(const char* operation, Source x, const Layout& to, Labels given) {
  return arranged(x, to, resolve(operation, to, {x}, given));
}

Data reshaped(Source x, const Layout& to, Labels given) {
  const Data sized{{}, {}, resolve("reshape", to, {x}, given)};
  const Source result{to, sized};
  LayoutBuilder going;
  LayoutBuilder coming;
  going.add_if(x.layout.axes, to.axes, false);
  coming.add_if(to.axes, x.layout.axes, false);
  if (count_along(x, going.axes()) != count_along(result, coming.axes()))
    fail<ShapeError>("reshape: ({}) has {} elements and ({}) has {}; the axes that they do not share hold {} and {}",
                     describe(x.layout.axes, x.data.extents), count_along(x, x.layout.axes),
                     describe(to.axes, sized.extents), count_along(result, to.axes), count_along(x, going.axes()),
                     count_along(result, coming.axes()));

  // The exchange happens where the first new axis belongs, so that a copy made for it needs no second one.
  std::size_t first = 0;
  while (first < to.axes.size() && has(x.layout.axes, to.axes[first])) ++first;
  const auto around = [&](Axes exchanged) {
    LayoutBuilder order;
    for (const AxisInfo* axis : to.axes.first(first)) order.add(axis);
    for (const AxisInfo* axis : exchanged) order.add(axis);
    order.add_if(to.axes.subspan(first), x.layout.axes, true);
    return order;
  };
  const LayoutBuilder before = around(going.axes());
  const LayoutBuilder after = around(coming.axes());
  const Shape shape = resolve("reshape", after.layout(), {result});
  const Data refilled = each(x.data, shape, [&](const Tensor& part) {
    return with_shape(aligned(part, x.layout, x.data.extents, before.layout()), shape);
  });
  return arranged({after.layout(), refilled}, to, sized.extents);
}

Data transmuted(Source x, const Layout& to, Labels given) {
  const Shape extents = resolve("transmute", to, {x}, given);
  const Shape shape = physical_shape(to, extents);
  const Int slots = product(shape);
  if (slots != x.data.values.numel())
    fail<ShapeError>("transmute: the layout of ({}) has {} slots, but that of ({}) has {}",
                     describe(x.layout.axes, x.data.extents), x.data.values.numel(), describe(to.axes, extents), slots);
  return each(x.data, extents, [&](const Tensor& part) { return with_shape(part, shape); });
}

Data renamed(Source x, const Layout& to) {
  for (std::size_t place = 0; place < to.axes.size(); ++place)
    if (const AxisInfo& axis = *to.axes[place]; axis.extent && *axis.extent != x.data.extents[place])
      fail<ShapeError>("rename: axis {} has extent {}, but {} has {}", x.layout.axes[place]->name,
                       x.data.extents[place], axis.name, *axis.extent);
  return x.data;
}

Data tiled(Source x, const AxisInfo* axis, Int start, const Layout& to, Labels given) {
  const Shape extents = resolve("tile", to, {x}, given);
  const std::size_t place = place_of(x.layout.axes, axis);
  const Int length = extents[place];
  if (start < 0 || start > x.data.extents[place] - length)
    fail<IndexError>("tile: {} places from {} are out of range for axis {} of extent {}", length, start, axis->name,
                     x.data.extents[place]);
  std::size_t dim = 0;
  while (x.layout.terms[dim].axis != place) ++dim;
  return each(x.data, extents, [&](const Tensor& part) { return part.narrow(dim, start, length); });
}

}  // namespace plait::detail::named
