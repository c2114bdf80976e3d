// Making named tensors, and converting them to and from `Tensor`.

#include <plait/operators.hpp>
#include <plait/ops/random.hpp>
#include <plait/ops/reduction.hpp>

#include "named/layout.hpp"

namespace plait::detail::named {
namespace {

void check_kind(const char* operation, const Tensor& x, DType dtype, std::size_t rank, const char* unit) {
  if (x.shape().size() != rank)
    fail<DimensionError>("{}: needs {} dimensions, one for each {}, but the shape is {}", operation, rank, unit,
                         x.shape());
  if (x.dtype() != dtype)
    fail<TypeError>("{}: the tensor holds {}, not {}; convert it with to()", operation, x.dtype(), dtype);
}

Tensor draw(const Shape& shape, DType dtype, const Generator& generator) {
  const RandomOptions options{.dtype = dtype, .generator = generator};
  if (is_floating_point(dtype)) return rand(shape, options);
  if (dtype == bool_) return randint(2, shape, options);
  if (element_size(dtype) < 8) return randint(iinfo(dtype).min, static_cast<Int>(iinfo(dtype).max) + 1, shape, options);
  // No bounds of `randint` span 64 bits, so an element is two draws of 32.
  Shape pairs = shape;
  pairs.push_back(2);
  const Tensor halves = randint(Int{1} << 32, pairs, {.generator = generator});
  return ((halves.select(-1, 0) << 32) | halves.select(-1, 1)).to(dtype);
}

Tensor all_defined(const Tensor& values) { return ones_like(values, {.dtype = bool_}); }

}  // namespace

Data filled(const Layout& layout, const Shape& extents, DType dtype, Scalar value, std::optional<bool> defined) {
  const Shape shape = physical_shape(layout, extents);
  return {full(shape, value, {.dtype = dtype}), defined ? full(shape, *defined, {.dtype = bool_}) : Tensor(), extents};
}

Data drawn(const Layout& layout, const Shape& extents, DType dtype, bool masked, const Generator& generator) {
  const Data elements{draw(extents, dtype, generator), {}, extents};
  const Tensor values = arranged({plain(layout.axes), elements}, layout, extents).values.detach();
  return {values, masked ? all_defined(values) : Tensor(), extents};
}

Data from_tensor(const Layout& layout, DType dtype, const Tensor& logical) {
  check_kind("Named", logical, dtype, layout.axes.size(), "axis");
  const Shape& extents = logical.shape();
  for (std::size_t d = 0; d < extents.size(); ++d) {
    const AxisInfo& axis = *layout.axes[d];
    if (axis.extent && *axis.extent != extents[d])
      fail<ShapeError>("Named: axis {} has extent {}, but dimension {} of shape {} has size {}", axis.name,
                       *axis.extent, d, extents, extents[d]);
  }
  if (layout.is_plain()) return {logical.contiguous(), {}, extents};
  check_extents("Named", layout, extents);
  return arranged({plain(layout.axes), {logical, {}, extents}}, layout, extents);
}

Data from_terms(const Layout& layout, const Shape& extents, DType dtype, const Tensor& physical) {
  check_kind("from_physical", physical, dtype, layout.terms.size(), "term");
  const Shape shape = physical_shape(layout, extents);
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const std::size_t axis = layout.terms[d].axis;
    if (physical.shape()[d] != shape[d])
      fail<ShapeError>("from_physical: axis {} of extent {} needs size {} in dimension {}, but the shape is {}",
                       layout.axes[axis]->name, extents[axis], shape[d], d, physical.shape());
  }
  return {physical.contiguous(), {}, extents};
}

Data counted(Source x, const AxisInfo* axis) {
  const Int extent = extent_of(x, axis);
  return {arange(extent, {.device = x.data.values.device()}), {}, {extent}};
}

Tensor to_tensor(Source x) {
  return x.data.values.defined() ? logical(x.data.values, x.layout, x.data.extents) : Tensor();
}

Data cloned(const Data& x) {
  return each(x, x.extents, [](const Tensor& part) { return part.clone(); });
}

Data moved(const Data& x, Device device) {
  return each(x, x.extents, [&](const Tensor& part) { return part.to(device); });
}

Data with_mask(const Data& x) { return {x.values.clone(), all_defined(x.values), x.extents}; }

Data defined_values(Source x) {
  const Tensor mask = all_examples(logical(x.data.mask, x.layout, x.data.extents));
  if (const Int missing = mask.numel() - count_nonzero(mask).item<Int>(); missing > 0)
    fail<StorageError>("value: {} of the {} elements are undefined; use value_or", missing, mask.numel());
  return {x.data.values.clone(), {}, x.data.extents};
}

Data values_or(const Data& x, Scalar fallback) {
  return {defined_or(x.mask, x.values, fallback).contiguous(), {}, x.extents};
}

}  // namespace plait::detail::named
