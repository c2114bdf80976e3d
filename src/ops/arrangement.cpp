#include <algorithm>

#include <plait/ops/arrangement.hpp>

#include "ops/join.hpp"
#include "primitives/storage/view.hpp"

namespace plait {
namespace {

void check_least_rank(const char* name, In x, int64_t rank) {
  if (x.ndim() < rank)
    fail<DimensionError>("{}: needs a tensor of rank {} or more, not shape {}", name, rank, x.shape());
}

std::vector<Tensor> equal_sections(const char* name, In x, int64_t sections, int64_t dim) {
  if (sections > 0 && x.size(dim) % sections != 0)
    fail<ShapeError>("{}: {} sections do not divide a dimension of size {}", name, sections, x.size(dim));
  return tensor_split(x, sections, dim);
}

int64_t vertical_dim(In x) {
  check_least_rank("vsplit", x, 2);
  return 0;
}

int64_t horizontal_dim(In x) {
  check_least_rank("hsplit", x, 1);
  return x.ndim() == 1 ? 0 : 1;
}

int64_t depth_dim(In x) {
  check_least_rank("dsplit", x, 3);
  return 2;
}

}  // namespace

Tensor swapaxes(In x, Dim a, Dim b) { return x.transpose(a, b); }
Tensor adjoint(In x) { return x.mT(); }
Tensor ravel(In x) { return x.is_contiguous() ? x.view({x.numel()}) : standalone(x.contiguous().view({x.numel()})); }
Tensor reshape_as(In x, In other) { return x.reshape(other.shape()); }

Tensor sum_to_size(In x, const Shape& shape) {
  if (!broadcasts_to(shape, x.shape()))
    fail<ShapeError>("sum_to_size: shape {} does not broadcast to {}", shape, x.shape());
  if (shape.empty()) return x.sum();
  const int64_t lead = x.ndim() - std::ssize(shape);
  Dims dims = dim_range(0, lead);
  for (int64_t d = lead; d < x.ndim(); ++d)
    if (x.shape()[d] != shape[d - lead]) dims.push_back(d);
  return dims.empty() ? x : standalone(x.sum(dims).reshape(shape));
}

Tensor atleast_1d(In x) { return x.ndim() == 0 ? x.unsqueeze(0) : x; }
Tensor atleast_2d(In x) { return x.ndim() < 2 ? x.view({1, x.numel()}) : x; }
Tensor atleast_3d(In x) { return x.ndim() < 3 ? atleast_2d(x).unsqueeze(2) : x; }

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    check_shape("broadcast_shapes", shape);
    common = broadcast_shapes("broadcast_shapes", common, shape);
  }
  return common;
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors) {
  Shape common;
  for (In x : tensors) common = broadcast_shapes("broadcast_tensors", common, x.shape());
  std::vector<Tensor> expanded = tensors;
  for (Tensor& x : expanded)
    if (x.shape() != common) x = x.expand(common);
  return expanded;
}

std::vector<Tensor> split_with_sizes(In x, const Shape& sizes, Dim dim) { return x.split(sizes, dim); }

std::vector<Tensor> tensor_split(In x, In cuts, Dim dim) {
  if (!is_integer(cuts.dtype())) fail<TypeError>("tensor_split: needs integers to cut by, not {}", cuts.dtype());
  if (cuts.ndim() == 0) return tensor_split(x, cuts.item<int64_t>(), dim);
  check_rank("tensor_split", "the indices", cuts, 1);
  return tensor_split(x, Shape(cuts.to_vector<int64_t>()), dim);
}

std::vector<Tensor> tensor_split(In x, int64_t sections, Dim dim) {
  const int64_t length = x.shape()[existing_dim("tensor_split", x, dim)];
  if (sections < 1) fail<ValueError>("tensor_split: the number of sections must be positive, not {}", sections);
  check_piece_count("tensor_split", sections);
  Shape sizes;
  sizes.resize(sections, length / sections);
  std::fill_n(sizes.begin(), length % sections, length / sections + 1);
  return x.split(sizes, dim);
}

std::vector<Tensor> tensor_split(In x, const Shape& indices, Dim dim) {
  const int64_t length = x.shape()[existing_dim("tensor_split", x, dim)];
  Shape ends = followed_by(indices, {length});
  for (int64_t& end : ends) end = std::clamp<int64_t>(end < 0 ? end + length : end, 0, length);
  Shape sizes;
  for (std::size_t i = 0; i < ends.size(); ++i) sizes.push_back(ends[i] - (i == 0 ? 0 : ends[i - 1]));
  if (std::ranges::is_sorted(ends)) return x.split(sizes, dim);
  // Indices that go back give empty slices, and ones that overlap.
  std::vector<Tensor> slices;
  slices.reserve(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i)
    slices.push_back(x.narrow(dim, ends[i] - sizes[i], std::max<int64_t>(sizes[i], 0)));
  return slices;
}

std::vector<Tensor> tensor_split(In x, std::initializer_list<int64_t> indices, Dim dim) {
  return tensor_split(x, Shape(indices), dim);
}

std::vector<Tensor> vsplit(In x, int64_t sections) { return equal_sections("vsplit", x, sections, vertical_dim(x)); }
std::vector<Tensor> hsplit(In x, int64_t sections) { return equal_sections("hsplit", x, sections, horizontal_dim(x)); }
std::vector<Tensor> dsplit(In x, int64_t sections) { return equal_sections("dsplit", x, sections, depth_dim(x)); }
std::vector<Tensor> vsplit(In x, const Shape& indices) { return tensor_split(x, indices, vertical_dim(x)); }
std::vector<Tensor> hsplit(In x, const Shape& indices) { return tensor_split(x, indices, horizontal_dim(x)); }
std::vector<Tensor> dsplit(In x, const Shape& indices) { return tensor_split(x, indices, depth_dim(x)); }
std::vector<Tensor> vsplit(In x, std::initializer_list<int64_t> indices) { return vsplit(x, Shape(indices)); }
std::vector<Tensor> hsplit(In x, std::initializer_list<int64_t> indices) { return hsplit(x, Shape(indices)); }
std::vector<Tensor> dsplit(In x, std::initializer_list<int64_t> indices) { return dsplit(x, Shape(indices)); }

Tensor dstack(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) part = atleast_3d(part);
  return join("dstack", std::move(parts), 2);
}

Tensor column_stack(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts)
    if (part.ndim() < 2) part = part.view({part.numel(), 1});
  return join("column_stack", std::move(parts), 1);
}

Tensor flipud(In x) {
  check_least_rank("flipud", x, 1);
  return x.flip(0);
}

Tensor fliplr(In x) {
  check_least_rank("fliplr", x, 2);
  return x.flip(1);
}

Tensor rot90(In x, int64_t k, const Dims& dims) {
  check_least_rank("rot90", x, 2);
  if (dims.size() != 2) fail<DimensionError>("rot90: needs two dimensions, not {}", dims);
  wrap_dims("rot90", dims, x.ndim());
  const int64_t turns = k & 3;
  if (turns == 0) return row_major_copy(x);
  if (turns == 2) return x.flip(dims);
  return standalone(x.flip(dims[turns == 1 ? 1 : 0]).transpose(dims[0], dims[1]));
}

}  // namespace plait
