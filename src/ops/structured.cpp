#include <algorithm>
#include <numeric>

#include <plait/ops/arrangement.hpp>
#include <plait/ops/creation.hpp>
#include <plait/ops/structured.hpp>

#include "core/limits.hpp"
#include "ops/picks.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// In how many ways `r` of `n` things can be chosen.
int64_t choice_count(int64_t n, int64_t r) {
  if (r > n) return 0;
  int64_t count = 1;
  for (int64_t i = 0; i < std::min(r, n - r); ++i) {
    if (__builtin_mul_overflow(count, n - i, &count))
      fail<ShapeError>("combinations: there are too many ways to choose {} of {}", r, n);
    count /= i + 1;
  }
  return count;
}

/// The places below `n` of each combination, in lexical order. Within a row they rise by at least `gap`.
Tensor combination_places(int64_t n, int64_t r, int64_t gap) {
  const Shape shape{choice_count(n + (1 - gap) * (r - 1), r), r};
  check_shape("combinations", shape);
  Tensor places = empty(shape, {int64, Device()});
  if (shape[0] == 0) return places;
  const auto elements = places.shared_data<int64_t>();
  int64_t* row = elements.get();
  for (int64_t i = 0; i < r; ++i) row[i] = i * gap;
  for (int64_t left = shape[0] - 1; left > 0; --left, row += r) {
    int64_t rising = r - 1;
    while (row[rising] == n - 1 - (r - 1 - rising) * gap) --rising;
    for (int64_t i = 0; i < r; ++i) row[r + i] = i < rising ? row[i] : row[rising] + 1 + (i - rising) * gap;
  }
  return places;
}

/// The places of a matrix whose column less their row is from `lowest` to `highest`.
Tensor band_indices(const char* name, int64_t rows, int64_t columns, int64_t lowest, int64_t highest,
                    const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (!is_integer(dtype)) fail<TypeError>("{}: the dtype must be an integer one, not {}", name, dtype);
  check_shape(name, {rows});
  check_shape(name, {columns});
  lowest = std::clamp(lowest, -rows, columns);
  highest = std::clamp(highest, -rows, columns);
  const int64_t top = std::max<int64_t>(-highest, 0), bottom = columns == 0 ? 0 : std::min(rows, columns - lowest);
  const auto start = [&](int64_t row) { return std::max<int64_t>(row + lowest, 0); };
  const auto length = [&](int64_t row) { return std::min(row + highest + 1, columns) - start(row); };
  // The places with a column less row of at most `diagonal`, in closed form, so that a vast matrix fails at once.
  const auto count_up_to = [&](int64_t diagonal) {
    const auto corner = [](int64_t side) { return side > 0 ? __int128_t{side} * (side + 1) / 2 : 0; };
    const int64_t side = rows + diagonal;
    return corner(side) - corner(side - rows) - corner(side - columns) + corner(side - rows - columns);
  };
  const auto count =
      static_cast<int64_t>(std::min<__int128_t>(count_up_to(highest) - count_up_to(lowest - 1), kMostElements));
  check_shape(name, {2, count});
  Tensor places = empty({2, count}, {int64, Device()});
  if (count > 0) {
    check_fits(name, std::max(bottom, start(bottom - 1) + length(bottom - 1)) - 1, dtype);
    const auto elements = places.shared_data<int64_t>();
    int64_t* next = elements.get();
    for (int64_t row = top; row < bottom; next += length(row++)) {
      const int64_t first = start(row), size = length(row);
#pragma GCC unroll 4
      for (int64_t i = 0; i < size; ++i) {
        next[i] = row;
        next[count + i] = first + i;
      }
    }
  }
  return as_leaf(places.to(options.device.value_or(get_default_device()), dtype), options.requires_grad);
}

/// The row-major places of the first `size` non-zero elements, and -1 for each that is missing.
Tensor first_nonzero_places(In x, int64_t size) {
  if (is_free_to_read(x.device()) && !is_batched(x)) {
    const Tensor places = nonzero_places(x);
    if (places.numel() >= size) return places.narrow(0, 0, size);
    return cat({places, places.new_full({size - places.numel()}, -1)});
  }
  const Tensor mask = x.to(bool_).flatten();
  return places_by_rank(mask, mask.cumsum(0), size);
}

}  // namespace

Tensor diag_embed(In x, int64_t offset, Dim dim1, Dim dim2) {
  if (x.ndim() == 0) fail<DimensionError>("diag_embed: a 0-d tensor has no dimension to lay on a diagonal");
  const DimSet square = wrap_dims("diag_embed", {dim1, dim2}, x.ndim() + 1);
  const int64_t side = x.size(-1) + std::abs(std::clamp<int64_t>(offset, -INT64_MAX / 2, INT64_MAX / 2));
  Shape shape;
  for (int64_t d = 0, next = 0; d <= x.ndim(); ++d) shape.push_back(contains(square, d) ? side : x.size(next++));
  check_shape("diag_embed", shape);
  Tensor matrices = x.new_zeros(shape);
  matrices.diagonal(offset, dim1, dim2).copy_(x);
  return matrices;
}

Tensor diagflat(In x, int64_t offset) { return diag_embed(x.flatten(), offset); }

Tensor block_diag(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return empty({1, 0});
  std::vector<Tensor> blocks = tensors;
  Shape shape{0, 0};
  DType dtype = blocks[0].dtype();
  for (Tensor& block : blocks) {
    block = atleast_2d(block);
    check_rank("block_diag", "each block", block, 2);
    check_same_device("block_diag", blocks[0], block);
    dtype = promote_types(dtype, block.dtype());
    shape = {shape[0] + block.size(0), shape[1] + block.size(1)};
    check_shape("block_diag", shape);
  }
  Tensor matrix = batched_like(blocks[0], blocks).new_zeros(shape, {dtype});
  int64_t row = 0, column = 0;
  for (In block : blocks) {
    matrix.narrow(0, row, block.size(0)).narrow(1, column, block.size(1)).copy_(block);
    row += block.size(0);
    column += block.size(1);
  }
  return matrix;
}

Tensor vander(In x, std::optional<int64_t> columns, Flag increasing) {
  check_rank("vander", "the input", x, 1);
  const Shape shape{x.numel(), columns.value_or(x.numel())};
  check_shape("vander", shape);
  const NoAutocast no_autocast;
  const Tensor is_first = coordinates({shape[1]}, 0, x.device()) == 0;
  const Tensor powers = where(is_first, true, x.unsqueeze(1)).cumprod(1);
  return increasing ? powers : powers.flip(1);
}

Tensor cartesian_prod(const std::vector<Tensor>& vectors) {
  if (vectors.empty()) fail<ValueError>("cartesian_prod: needs at least one tensor");
  for (In vector : vectors) {
    check_rank("cartesian_prod", "each tensor", vector, 1);
    check_alike("cartesian_prod", vectors[0], vector);
  }
  if (vectors.size() == 1) return vectors[0];
  return standalone(stack(meshgrid(vectors), -1).flatten(0, -2));
}

Tensor combinations(In x, int64_t r, Flag with_replacement) {
  check_rank("combinations", "the input", x, 1);
  if (r < 0) fail<ValueError>("combinations: r must not be negative, but is {}", r);
  if (r == 0) return x.new_empty({0});
  check_shape("combinations", {r});
  const Tensor places = combination_places(x.numel(), r, with_replacement ? 0 : 1).to(x.device());
  return take(x, Picks{"combinations", places.shape(), {Picks::kIndexed}, {places}, false});
}

Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset, const TensorOptions& options) {
  return band_indices("tril_indices", rows, columns, INT64_MIN, offset, options);
}

Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset, const TensorOptions& options) {
  return band_indices("triu_indices", rows, columns, offset, INT64_MAX, options);
}

std::vector<Tensor> unravel_index(In indices, const Shape& shape) {
  const Tensor places = as_indices("unravel_index", indices, indices);
  check_shape("unravel_index", shape);
  if (shape.empty()) return {};
  if (numel(shape) == 0 && places.numel() > 0) fail<IndexError>("unravel_index: shape {} has no places", shape);
  return unravel(remainder(places, std::max<int64_t>(numel(shape), 1)), shape);
}

Tensor argwhere(In x) { return x.nonzero(); }

Tensor nonzero_static(In x, int64_t size, int64_t fill_value) {
  check_shape("nonzero_static", {size, x.ndim()});
  if (x.numel() == 0 || x.ndim() == 0) return x.new_full({size, x.ndim()}, fill_value, {int64});
  const Tensor places = first_nonzero_places(x, size);
  std::vector<Tensor> columns = unravel(places, x.shape());
  for (Tensor& column : columns) column = where(places < 0, fill_value, column);
  return stack(columns, 1);
}

}  // namespace plait
