// Views that keep every element: reshaping, permuting and broadcasting.

#include <algorithm>

#include <plait/ops/shape.hpp>

#include "primitives/storage/view.hpp"

namespace plait {
namespace {

/// `shape` with its -1, if it has one, worked out so that it has as many elements as `from`.
Shape resolve(const char* name, const Shape& shape, const Shape& from) {
  const int64_t count = numel(from);
  Shape result = shape;
  int64_t* unknown = std::find(result.begin(), result.end(), -1);
  if (unknown != result.end()) {
    if (std::find(unknown + 1, result.end(), -1) != result.end())
      fail<ShapeError>("{}: shape {} has more than one -1", name, shape);
    *unknown = 1;
  }
  check_shape(name, result);
  const int64_t known = numel(result);
  if (unknown != result.end()) {
    if (known == 0) fail<ShapeError>("{}: the -1 in shape {} could be any size", name, shape);
    *unknown = count / known;
  }
  if (numel(result) != count)
    fail<ShapeError>("{}: shape {} does not fit the {} elements of {}", name, shape, count, from);
  return result;
}

[[gnu::noinline]] void record_reshape(const char* name, In y, In x) {
  record(name, y, tangents([&](In t) { return t.reshape(y.shape()); }),
         wrt(x, [shape = x.shape()](In g) { return g.reshape(shape); }));
}

template <class F>
Tensor reshaped_view(const char* name, In x, const F& change) {
  Tensor view = autograd::changed_view(x, change);
  if (is_recorded(x)) record_reshape(name, view, x);
  return view;
}

[[gnu::noinline]] Tensor reshape_strided(const char* name, In x, const Shape& shape, bool may_copy) {
  const Layout& layout = example_of(x).layout;
  const Shape resolved = resolve(name, shape, layout.shape);
  std::optional<Layout> viewed = layout.reshaped(resolved);
  if (!viewed && !may_copy)
    fail<ShapeError>("{}: shape {} with strides {} cannot be seen as {} without a copy; use reshape", name,
                     layout.shape, layout.strides, shape);
  Tensor y = viewed ? autograd::make_view(x, std::move(*viewed)) : copy_with_strides(x, {});
  if (!viewed) impl_of(y).array.layout.set_dense(resolved);
  if (is_recorded(x)) record_reshape(name, y, x);
  return y;
}

/// Turns the -1 that `layout` may have into the size that gives it `count` elements, or throws.
[[gnu::noinline]] void complete(const char* name, Layout& layout, const Shape& given, const Shape& from,
                                int64_t count) {
  if (int64_t* unknown = std::find(layout.shape.begin(), layout.shape.end(), -1); unknown != layout.shape.end()) {
    *unknown = 1;
    const int64_t known = layout.set_dense(layout.shape);
    *unknown = known > 0 ? count / known : 0;
    if (layout.set_dense(layout.shape) == count && layout.rank() <= max_rank) return;
  }
  layout.set_dense(resolve(name, given, from));
}

Tensor reshape_dense(const char* name, In x, const Shape& shape, int64_t count) {
  Tensor view = autograd::make_view(x, [&](Layout& layout) {
    if (layout.set_dense(shape) != count || shape.size() > max_rank) complete(name, layout, shape, x.shape(), count);
  });
  if (impl_of(x).requires_grad || impl_of(x).tangents) record_reshape(name, view, x);
  return view;
}

Tensor reshaped(const char* name, In x, const Shape& shape, bool may_copy) {
  const int64_t count = example_of(x).layout.dense_count();
  return count > 0 ? reshape_dense(name, x, shape, count) : reshape_strided(name, x, shape, may_copy);
}

/// `order` has each dimension once, counted from the front.
Tensor reorder(const char* name, In x, const Dims& order) {
  Tensor view = autograd::make_view(x, [&, &from = example_of(x).layout](Layout& layout) {
    for (const int64_t d : order) {
      layout.shape.push_back(from.shape[d]);
      layout.strides.push_back(from.strides[d]);
    }
  });
  if (!is_recorded(x)) return view;
  Dims inverse = order;
  for (std::size_t d = 0; d < order.size(); ++d) inverse[order[d]] = d;
  record(name, view, tangents([&](In t) { return t.permute(order); }),
         wrt(x, [inverse](In g) { return g.permute(inverse); }));
  return view;
}

}  // namespace

Tensor view(In x, const Shape& shape) { return reshaped("view", x, shape, false); }
Tensor view_as(In x, In other) { return reshaped("view_as", x, other.shape(), false); }
Tensor reshape(In x, const Shape& shape) { return reshaped("reshape", x, shape, true); }

Tensor view(In x, DType dtype) {
  const BatchedArray& own = example_of(x);
  own.buffer->check_readable_as(dtype);
  const auto from = static_cast<int64_t>(x.element_size()), to = static_cast<int64_t>(element_size(dtype));
  const auto rescale = [&](int64_t& count, const char* what) {
    if (from < to && count % (to / from) != 0)
      fail<ShapeError>("view: to see {} as {}, {} must be a multiple of {}, and is {}", own.dtype(), dtype, what,
                       to / from, count);
    count = from < to ? count / (to / from) : count * (from / to);
  };
  Array whole = own.whole();
  Layout& layout = whole.layout;
  if (from != to) {
    if (own.rank() == 0)
      fail<DimensionError>("view: a 0-d {} tensor has no dimension in which to be seen as {}", own.dtype(), dtype);
    if (layout.strides.back() != 1 && layout.shape.back() > 1 && layout.numel() > 0)
      fail<ShapeError>("view: to see {} as {}, the last stride must be 1, and is {}; call contiguous() first",
                       own.dtype(), dtype, layout.strides.back());
    rescale(layout.shape.back(), "the last size");
    rescale(layout.offset, "the offset");
    layout.strides.back() = 1;
    for (std::size_t d = 0; d + 1 < layout.rank(); ++d) {
      if (layout.shape[d] <= 1 && from < to) layout.strides[d] -= layout.strides[d] % (to / from);  // it leads nowhere
      rescale(layout.strides[d], "every other stride");
    }
    check_shape("view", layout.shape);
  }
  BatchedArray seen(Array(own.buffer, dtype, std::move(layout)));
  for (const BatchDim& dim : dims_in(own.batch)) seen = seen.hidden(dim.level);
  // Kernels rely on a bool being 0 or 1.
  if (dtype == bool_ && own.dtype() != bool_ && !holds_everywhere(view(x, uint8) <= 1))
    fail<ValueError>("view: bytes other than 0 and 1 cannot be seen as bool; use to(bool) or a comparison");
  return wrap_batched(std::move(seen));
}

Tensor flatten(In x, Dim first, Dim last) {
  const Shape& shape = x.shape();
  const std::size_t from = wrap_dim("flatten", first, shape.size());
  const std::size_t to = wrap_dim("flatten", last, shape.size());
  if (from > to) fail<DimensionError>("flatten: dimension {} comes after dimension {}", from, to);
  if (shape.empty()) return reshaped("flatten", x, {1}, true);
  Shape flat = shape;
  for (std::size_t d = from; d < to; ++d) {
    flat[from] *= flat[from + 1];
    flat.erase_at(from + 1);
  }
  return reshaped("flatten", x, flat, true);
}

Tensor unflatten(In x, Dim dim, const Shape& sizes) {
  const std::size_t d = existing_dim("unflatten", x, dim);
  if (sizes.empty()) fail<ShapeError>("unflatten: needs at least one size");
  const Shape parts = resolve("unflatten", sizes, {x.shape()[d]});
  Shape shape = x.shape();
  shape.erase_at(d);
  for (std::size_t i = 0; i < parts.size(); ++i) shape.insert_at(d + i, parts[i]);
  return reshaped("unflatten", x, shape, false);
}

Tensor squeeze(In x, const Dims& dims) {
  return reshaped_view("squeeze", x, [&](Layout& layout) {
    const DimSet chosen = dims.empty() ? all_dims(layout.rank()) : wrap_dims("squeeze", dims, layout.rank());
    for (std::size_t d = layout.rank(); d-- > 0;)
      if (contains(chosen, d) && layout.shape[d] == 1) take_place("squeeze", layout, d, 0);
  });
}

Tensor unsqueeze(In x, Dim dim) {
  return reshaped_view("unsqueeze", x, [&](Layout& layout) {
    insert_dim("unsqueeze", layout, wrap_dim("unsqueeze", dim, layout.rank() + 1));
  });
}

Tensor transpose(In x, Dim a, Dim b) {
  Tensor view = autograd::changed_view(x, [&](Layout& layout) {
    const std::size_t first = wrap_dim("transpose", a, layout.rank());
    const std::size_t second = wrap_dim("transpose", b, layout.rank());
    if (first == second) return;
    std::swap(layout.shape[first], layout.shape[second]);
    std::swap(layout.strides[first], layout.strides[second]);
  });
  const auto again = [a, b](In t) { return t.transpose(a, b); };
  if (is_recorded(x)) record("transpose", view, tangents(again), wrt(x, again));
  return view;
}

Tensor transpose(In x) {
  if (x.ndim() > 2) fail<DimensionError>("transpose: shape {} is not a matrix; name two dimensions", x.shape());
  return transpose(x, 0, -1);
}

Tensor t(In x) {
  if (x.ndim() > 2) fail<DimensionError>("t: shape {} is not a matrix; use transpose or mT", x.shape());
  return transpose(x, 0, -1);
}

Tensor Tensor::T() const {
  Dims order = dim_range(0, ndim());
  std::reverse(order.begin(), order.end());
  return reorder("permute", *this, order);
}

Tensor Tensor::mT() const {
  if (ndim() == 1) fail<DimensionError>("mT: needs a matrix or a batch of them, not shape {}", shape());
  return ndim() == 0 ? T() : transpose(-2, -1);
}

Tensor permute(In x, const Dims& dims) {
  const std::size_t rank = x.ndim();
  if (dims.size() != rank)
    fail<DimensionError>("permute: {} does not name each dimension of shape {}", dims, x.shape());
  wrap_dims("permute", dims, rank);
  Dims order = dims;
  for (int64_t& dim : order) dim = wrap_dim("permute", dim, rank);
  return reorder("permute", x, order);
}

Tensor movedim(In x, const Dims& source, const Dims& destination) {
  if (source.size() != destination.size())
    fail<DimensionError>("movedim: source {} and destination {} differ in length", source, destination);
  const std::size_t rank = x.ndim();
  const DimSet moved = wrap_dims("movedim", source, rank);
  const DimSet taken = wrap_dims("movedim", destination, rank);
  Dims order = dim_range(0, x.ndim());
  for (std::size_t i = 0; i < source.size() && rank > 0; ++i)
    order[wrap_dim("movedim", destination[i], rank)] = wrap_dim("movedim", source[i], rank);
  for (std::size_t d = 0, next = 0; d < rank; ++d) {
    if (contains(taken, d)) continue;
    while (contains(moved, next)) ++next;
    order[d] = next++;
  }
  return reorder("movedim", x, order);
}

Tensor expand(In x, const Shape& shape) {
  const Layout& layout = example_of(x).layout;
  Shape target = shape;
  for (std::size_t back = 1; back <= std::min(layout.rank(), target.size()); ++back)
    if (int64_t& size = target[target.size() - back]; size == -1) size = layout.shape[layout.rank() - back];
  check_shape("expand", target);
  if (!broadcasts_to(layout.shape, target))
    fail<ShapeError>("expand: shape {} does not broadcast to {}", layout.shape, shape);
  Tensor view = autograd::make_view(x, {target, layout.broadcast_strides(target), layout.offset});
  record_elementwise("expand", view, wrt(x, pass_through));
  return view;
}

Tensor expand_as(In x, In other) { return expand(x, other.shape()); }
Tensor broadcast_to(In x, const Shape& shape) { return expand(x, shape); }

}  // namespace plait
