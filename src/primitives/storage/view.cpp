// Views of a part of a tensor.

#include "primitives/storage/view.hpp"

#include <algorithm>

#include <plait/ops/shape.hpp>

#include "core/limits.hpp"
#include "core/rounding.hpp"

namespace plait {
namespace {

/// Views of consecutive ranges of `dim`. They share one gradient rule, so that the backward pass joins them in one go.
std::vector<Tensor> pieces(const char* name, In x, std::size_t dim, const Shape& sizes, bool keepdim) {
  std::vector<Tensor> views;
  views.reserve(sizes.size());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    views.push_back(autograd::changed_view(x, [&](Layout& layout) {
      keepdim ? take_range(layout, dim, start, size) : take_place(name, layout, dim, start);
      if (layout.numel() == 0) layout.offset = x.offset();
    }));
    start += size;
  }
  if (!is_recorded(x)) return views;
  const auto rule = [dim, keepdim](autograd::Backward& given) {
    return std::vector{keepdim ? cat(given.gradients, dim) : stack(given.gradients, dim)};
  };
  const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
    std::ranges::move(pieces(name, given[0], dim, sizes, keepdim), results.begin());
  };
  record_many(name, views, {&x, 1}, {}, rule, TangentRule::of(tangent));
  return views;
}

/// `count` sizes of `size`, but for the last, which takes what is left of `length`.
Shape even_sizes(const char* name, int64_t length, int64_t size, int64_t count) {
  check_piece_count(name, count);
  Shape sizes;
  sizes.resize(count, size);
  if (count > 0) sizes.back() = length - (count - 1) * size;
  return sizes;
}

}  // namespace

std::size_t existing_dim(const char* operation, In x, int64_t dim) {
  const std::size_t rank = example_of(x).rank();
  if (rank == 0) fail<DimensionError>("{}: a 0-d tensor has no dimension {}", operation, dim);
  return wrap_dim(operation, dim, rank);
}

void check_piece_count(const char* operation, int64_t count) {
  // Each takes some 300 bytes, even if the tensor is expanded or empty and so takes none.
  constexpr int64_t kMostPieces = int64_t{1} << 26;
  if (count > kMostPieces) fail<ValueError>("{}: {} pieces are too many; the limit is 2^26", operation, count);
}

int64_t Tensor::size(Dim dim) const { return shape()[existing_dim("size", *this, dim)]; }
int64_t Tensor::stride(Dim dim) const { return strides()[existing_dim("stride", *this, dim)]; }

void take_place(const char* operation, Layout& layout, std::size_t dim, int64_t index) {
  const int64_t size = layout.shape[dim];
  if (index < -size || index >= size)
    fail<IndexError>("{}: index {} is out of range for a dimension of size {}", operation, index, size);
  layout.offset += (index < 0 ? index + size : index) * layout.strides[dim];
  layout.shape.erase_at(dim);
  layout.strides.erase_at(dim);
}

void take_range(Layout& layout, std::size_t dim, int64_t start, int64_t length, int64_t step) {
  if (length > 0) layout.offset += start * layout.strides[dim];
  if (length > 1) layout.strides[dim] *= step;
  layout.shape[dim] = length;
}

void insert_dim(const char* operation, Layout& layout, std::size_t dim) {
  layout.strides.insert_at(dim, dim < layout.rank() ? layout.shape[dim] * layout.strides[dim] : 1);
  layout.shape.insert_at(dim, 1);
  if (layout.rank() > max_rank) check_shape(operation, layout.shape);
}

Tensor narrow(In x, Dim dim, int64_t start, int64_t length) {
  const std::size_t d = existing_dim("narrow", x, dim);
  const int64_t size = x.shape()[d];
  const int64_t from = start < 0 && start >= -size ? start + size : start;
  if (from < 0 || from > size || length < 0 || length > size - from)
    fail<IndexError>("narrow: {} places from {} are out of range for a dimension of size {}", length, start, size);
  return cut_view("narrow", x, [&](Layout& layout) { take_range(layout, d, from, length); });
}

Tensor select(In x, Dim dim, int64_t index) {
  const std::size_t d = existing_dim("select", x, dim);
  return cut_view("select", x, [&](Layout& layout) { take_place("select", layout, d, index); });
}

Tensor diagonal(In x, int64_t offset, Dim dim1, Dim dim2) {
  const std::size_t rows = existing_dim("diagonal", x, dim1);
  const std::size_t columns = existing_dim("diagonal", x, dim2);
  if (rows == columns) fail<DimensionError>("diagonal: needs two different dimensions, but both are {}", rows);
  return cut_view("diagonal", x, [&](Layout& layout) {
    const int64_t shift = std::clamp(offset, -layout.shape[rows], layout.shape[columns]);
    const int64_t first_row = std::max<int64_t>(-shift, 0);
    const int64_t first_column = std::max<int64_t>(shift, 0);
    layout.offset += first_row * layout.strides[rows] + first_column * layout.strides[columns];
    layout.shape.push_back(std::min(layout.shape[rows] - first_row, layout.shape[columns] - first_column));
    layout.strides.push_back(layout.strides[rows] + layout.strides[columns]);
    for (const std::size_t d : {std::max(rows, columns), std::min(rows, columns)}) {
      layout.shape.erase_at(d);
      layout.strides.erase_at(d);
    }
  });
}

Tensor unfold(In x, Dim dim, int64_t size, int64_t step) {
  const std::size_t d = wrap_dim("unfold", dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.shape()[d];
  if (size < 0 || size > length || step < 1)
    fail<ValueError>("unfold: windows of {} in steps of {} do not fit a dimension of size {}", size, step, length);
  return cut_view("unfold", x, [&](Layout& layout) {
    const int64_t stride = x.ndim() == 0 ? 1 : layout.strides[d];
    if (x.ndim() > 0) take_range(layout, d, 0, (length - size) / step + 1, step);
    layout.shape.push_back(size);
    layout.strides.push_back(stride);
    check_shape("unfold", layout.shape);
  });
}

Tensor as_strided(In x, const Shape& shape, const Shape& strides, std::optional<int64_t> offset) {
  BatchedArray array = example_of(x);
  array.layout = {shape, strides, offset.value_or(array.layout.offset)};
  check_within("as_strided", array.layout, array.batch ? kMostElements : array.capacity());
  if (array.batch && array.whole().numel() > 0) check_within("as_strided", array.whole().layout, array.capacity());
  Tensor view = autograd::make_view(x, std::move(array.layout));
  if (!is_recorded(x)) return view;
  // It may reach elements that only x's base has.
  const Tensor& base = impl_of(x).base.defined() ? impl_of(x).base : x;
  // A view made with recording off has no part in its base's history. Recording stays on otherwise, for the tangents.
  const GradMode mode(is_grad_enabled() && x.requires_grad() == base.requires_grad());
  autograd::record_strided(view, base);
  return view;
}

std::vector<Tensor> split(In x, const Shape& sizes, Dim dim) {
  const std::size_t d = existing_dim("split", x, dim);
  int64_t left = x.shape()[d];
  for (const int64_t size : sizes) left = size >= 0 && size <= left ? left - size : -1;
  if (left != 0) fail<ShapeError>("split: sizes {} do not add up to the dimension's {}", sizes, x.shape()[d]);
  return pieces("split", x, d, sizes, true);
}

std::vector<Tensor> split(In x, std::initializer_list<int64_t> sizes, Dim dim) { return split(x, Shape(sizes), dim); }

std::vector<Tensor> split(In x, int64_t size, Dim dim) {
  const std::size_t d = existing_dim("split", x, dim);
  const int64_t length = x.shape()[d];
  if (size < 0 || (size == 0 && length > 0)) fail<ValueError>("split: the size must be positive, not {}", size);
  return pieces("split", x, d, even_sizes("split", length, size, length == 0 ? 1 : divide_up(length, size)), true);
}

std::vector<Tensor> chunk(In x, int64_t count, Dim dim) {
  const std::size_t d = existing_dim("chunk", x, dim);
  if (count < 1) fail<ValueError>("chunk: the count must be positive, not {}", count);
  const int64_t length = x.shape()[d];
  const int64_t size = divide_up(length, count);
  return pieces("chunk", x, d, even_sizes("chunk", length, size, length == 0 ? count : divide_up(length, size)), true);
}

std::vector<Tensor> unbind(In x, Dim dim) {
  const std::size_t d = existing_dim("unbind", x, dim);
  return pieces("unbind", x, d, even_sizes("unbind", x.shape()[d], 1, x.shape()[d]), false);
}

}  // namespace plait
