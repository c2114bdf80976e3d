#include <algorithm>

#include <plait/ops/shape.hpp>
#include <plait/ops/view_copies.hpp>

#include "primitives/storage/view.hpp"
#include "primitives/storage/write.hpp"

namespace plait {
namespace {

using Place = std::optional<int64_t>;

Tensor sliced(const char* name, In x, int64_t dim, Place start, Place end, int64_t step) {
  std::vector<Index> key(existing_dim(name, x, dim), all);
  key.emplace_back(slice(start, end, step));
  return x.index(key);
}

std::vector<Tensor> row_major_copies(std::vector<Tensor> views) {
  for (Tensor& view : views) view = row_major_copy(view);
  return views;
}

void write_view(const char* name, In view, In source) {
  if (source.shape() != view.shape())
    fail<ShapeError>("{}: the source must have shape {}, not {}", name, view.shape(), source.shape());
  write(name, view, source);
}

/// A copy of `x` with `source` written to the view that `cut` takes.
template <class Cut>
Tensor with_view_replaced(const char* name, In x, In source, const Cut& cut) {
  Tensor y = batched_like(x, source).clone();
  write_view(name, cut(y), source);
  return y;
}

}  // namespace

Tensor narrow_copy(In x, Dim dim, int64_t start, int64_t length) {
  return row_major_copy(x.narrow(dim, start, length));
}

Tensor alias_copy(In x) { return row_major_copy(x); }
Tensor detach_copy(In x) { return row_major_copy(x.detach()); }
Tensor view_copy(In x, const Shape& shape) { return standalone(row_major_copy(x).view(shape)); }
Tensor view_copy(In x, DType dtype) { return row_major_copy(x.view(dtype)); }
Tensor squeeze_copy(In x) { return row_major_copy(x.squeeze()); }
Tensor squeeze_copy(In x, const Dims& dims) { return row_major_copy(dims.empty() ? x : x.squeeze(dims)); }
Tensor unsqueeze_copy(In x, Dim dim) { return row_major_copy(x.unsqueeze(dim)); }
Tensor t_copy(In x) { return row_major_copy(x.t()); }
Tensor transpose_copy(In x, Dim a, Dim b) { return row_major_copy(x.transpose(a, b)); }
Tensor permute_copy(In x, const Dims& dims) { return row_major_copy(x.permute(dims)); }
Tensor expand_copy(In x, const Shape& shape) { return row_major_copy(x.expand(shape)); }
Tensor select_copy(In x, Dim dim, int64_t index) { return row_major_copy(x.select(dim, index)); }

Tensor slice_copy(In x, Dim dim, Place start, Place end, int64_t step) {
  return row_major_copy(sliced("slice_copy", x, dim, start, end, step));
}

Tensor diagonal_copy(In x, int64_t offset, Dim dim1, Dim dim2) {
  return row_major_copy(x.diagonal(offset, dim1, dim2));
}

Tensor unfold_copy(In x, Dim dim, int64_t size, int64_t step) { return row_major_copy(unfold(x, dim, size, step)); }

Tensor as_strided_copy(In x, const Shape& shape, const Shape& strides, Place offset) {
  return row_major_copy(x.as_strided(shape, strides, offset));
}

std::vector<Tensor> split_copy(In x, int64_t size, Dim dim) { return row_major_copies(x.split(size, dim)); }

std::vector<Tensor> split_with_sizes_copy(In x, const Shape& sizes, Dim dim) {
  return row_major_copies(x.split(sizes, dim));
}

std::vector<Tensor> unbind_copy(In x, Dim dim) { return row_major_copies(x.unbind(dim)); }

Tensor select_scatter(In x, In source, Dim dim, int64_t index) {
  return with_view_replaced("select_scatter", x, source, [&](In y) { return y.select(dim, index); });
}

Tensor slice_scatter(In x, In source, Dim dim, Place start, Place end, int64_t step) {
  constexpr const char* kName = "slice_scatter";
  return with_view_replaced(kName, x, source, [&](In y) { return sliced(kName, y, dim, start, end, step); });
}

Tensor diagonal_scatter(In x, In source, int64_t offset, Dim dim1, Dim dim2) {
  return with_view_replaced("diagonal_scatter", x, source, [&](In y) { return y.diagonal(offset, dim1, dim2); });
}

// The strides and the offset refer to the storage of `x`, so the write goes to a likeness of the part that the two
// reach.
Tensor as_strided_scatter(In x, In source, const Shape& shape, const Shape& strides, Place offset) {
  constexpr const char* kName = "as_strided_scatter";
  const Layout& whole = layout_of(x);
  if (whole.may_overlap_itself()) return as_strided_scatter(x.clone(), source, shape, strides, offset);
  const Layout part = layout_of(x.detach().as_strided(shape, strides, offset));
  if (whole.numel() == 0 || part.numel() == 0)
    return with_view_replaced(kName, x, source, [&](In y) { return y.new_empty(shape); });
  const int64_t first = std::min(whole.reach().first, part.reach().first);
  const int64_t last = std::max(whole.reach().last, part.reach().last);
  const Tensor room = batched_like(x, source).new_empty({last - first + 1});
  const auto place = [&](const Layout& layout) {
    return room.as_strided(layout.shape, layout.strides, layout.offset - first);
  };
  place(whole).copy_(x);
  write_view(kName, place(part), source);
  return room.numel() == x.numel() ? standalone(place(whole)) : place(whole).clone();
}

}  // namespace plait
