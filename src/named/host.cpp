// Elements on their way to and from the loops in the templates.

#include <plait/runtime.hpp>

#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

Data detached(const Data& x) {
  return each(x, x.extents, [](const Tensor& part) { return part.detach(); });
}

Data on_host(const Data& x) {
  return each(x, x.extents, [](const Tensor& part) { return part.detach().cpu(); });
}

void check_callable(const char* operation, const Data& x) {
  if (!x.values.device().is_cpu())
    fail<DeviceError>("{}: a callable runs on the CPU, but the tensor is on {}; move it with to()", operation,
                      x.values.device());
  if (is_recorded(x))
    fail<AutogradError>("{}: a callable has no gradient or tangent; detach() the tensor first", operation);
}

}  // namespace

Data host_buffer(const Shape& shape, DType dtype, bool masked) {
  return {empty(shape, {dtype, Device()}), masked ? empty(shape, {bool_, Device()}) : Tensor(), shape};
}

Data host_elements(Source x) { return arranged({x.layout, on_host(x.data)}, plain(x.layout.axes), x.data.extents); }

Data host_slots(Source x) {
  if (!x.layout.is_padded) return arranged({x.layout, on_host(x.data)}, x.layout, x.data.extents);
  return arranged({plain(x.layout.axes), host_elements(x)}, x.layout, x.data.extents);
}

Data callable_input(const char* operation, Source x, const Layout& to, const Shape& extents) {
  check_callable(operation, x.data);
  return arranged(x, plain(to.axes), extents);
}

Data rows_to_fold(const char* operation, Source x, const Layout& to) {
  LayoutBuilder order;
  order.add_if(x.layout.axes, to.axes, true);
  const Shape kept = resolve(operation, order.layout(), {x});
  const std::size_t rank = order.axes().size();
  order.add_if(x.layout.axes, to.axes, false);
  Shape shape = kept;
  shape.push_back(count_along(x, order.axes().subspan(rank)));
  const Data rows = callable_input(operation, x, order.layout(), resolve(operation, order.layout(), {x}));
  return each(rows, kept, [&](const Tensor& part) { return with_shape(part, shape); });
}

Shape buffer_shape(const Layout& layout, const Shape& extents, std::size_t count) {
  Shape shape = physical_shape(layout, extents);
  const Int slots = product(shape);
  if (slots != static_cast<Int>(count))
    fail<ShapeError>("from_buffer: the layout of ({}) has {} slots, but {} were given", describe(layout.axes, extents),
                     slots, count);
  return shape;
}

Data from_host_slots(const Data& slots, const Shape& extents) {
  return moved({slots.values, slots.mask, extents}, get_default_device());
}

Data from_host_elements(const Data& elements, const Layout& to) {
  return moved(from_results(elements, to, to, elements.extents), get_default_device());
}

Data from_results(const Data& results, const Layout& from, const Layout& to, const Shape& extents) {
  LayoutBuilder kept;
  kept.add_if(from.axes, to.axes, true);
  return detached(arranged({kept.layout(), results}, to, extents));
}

}  // namespace plait::detail::named
