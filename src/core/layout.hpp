#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include <plait/shape.hpp>

namespace plait {

using detail::InlineVector;
using std::int64_t;

/// A set of dimensions: bit `d` stands for dimension `d`.
using DimSet = std::uint64_t;

constexpr DimSet dim_bit(std::size_t dim) { return DimSet{1} << dim; }
constexpr bool contains(DimSet set, std::size_t dim) { return (set & dim_bit(dim)) != 0; }
constexpr DimSet all_dims(std::size_t rank) { return rank == max_rank ? ~DimSet{0} : dim_bit(rank) - 1; }

/// The element count of a shape that has passed `check_shape`.
inline int64_t numel(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

/// Throws ShapeError for a negative size or a count that overflows, and DimensionError for too many dimensions.
void check_shape(const char* operation, const Shape& shape);

[[noreturn]] void fail_dim(const char* operation, int64_t dim, int64_t count);

/// `dim` counted from the front. As in PyTorch, a 0-d tensor takes 0 and -1.
inline std::size_t wrap_dim(const char* operation, int64_t dim, std::size_t rank) {
  const auto count = std::max<int64_t>(static_cast<int64_t>(rank), 1);
  if (dim < -count || dim >= count) fail_dim(operation, dim, count);
  return dim < 0 ? dim + count : dim;
}

/// Throws DimensionError if a dimension is out of range or repeated.
DimSet wrap_dims(const char* operation, const Dims& dims, std::size_t rank);

Shape broadcast_shapes(const char* operation, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

inline Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (std::size_t d = shape.size(); d-- > 0;) stride *= std::max<int64_t>(std::exchange(strides[d], stride), 1);
  return strides;
}

/// Where a tensor's elements lie in its storage. Strides and the offset count elements.
struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  /// The lowest and the highest position of an element.
  struct Reach {
    int64_t first;
    int64_t last;
  };

  // Not an aggregate, because GCC zeroes the whole of one before filling it, which costs a small operation a tenth of
  // its time. The same goes for other structs that hold a Layout.
  Layout() noexcept {}
  Layout(const Shape& shape, const Shape& strides, int64_t offset) : shape(shape), strides(strides), offset(offset) {}

  static Layout dense(const Shape& shape) {
    Layout layout;
    layout.set_dense(shape);
    return layout;
  }

  /// Takes `sizes` and their row-major strides. Returns the element count, or 0 if a size is negative or it overflows.
  [[gnu::always_inline]] int64_t set_dense(const Shape& sizes) {
    const std::size_t count = sizes.size();
    shape.resize_for_overwrite(count);
    strides.resize_for_overwrite(count);
    int64_t stride = 1;
    bool has_elements = true;
    for (std::size_t d = count; d-- > 0;) {
      const int64_t size = shape[d] = sizes[d];
      strides[d] = stride;
      if (size <= 0 || __builtin_mul_overflow(stride, size, &stride)) [[unlikely]]
        has_elements = false;
    }
    return has_elements ? stride : 0;
  }

  std::size_t rank() const { return shape.size(); }
  int64_t numel() const { return plait::numel(shape); }
  bool is_contiguous() const { return dense_count() > 0 || numel() == 0; }
  /// The element count if each dimension steps over exactly those after it, and otherwise 0.
  int64_t dense_count() const {
    int64_t count = 1;
    for (std::size_t d = rank(); d-- > 0; count *= shape[d])
      if (strides[d] != count && shape[d] != 1) return 0;
    return count;
  }
  /// False only if no two elements share a position.
  bool may_overlap_itself() const;
  /// Needs at least one element.
  Reach reach() const;
  /// The strides that read this as `target`, to which it must broadcast.
  Shape broadcast_strides(const Shape& target) const;
  /// The same elements in the same order as `target`, if strides can say that.
  std::optional<Layout> reshaped(const Shape& target) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Throws unless `layout` is well formed, and StorageError unless it lies within a storage of `size` elements.
void check_within(const char* operation, const Layout& layout, int64_t size);

/// Drops dimensions of size 1, and joins neighbours that every one of `strides` walks as one, so that kernels meet few
/// cases. Row-major order is kept, and dimensions in `marked` join only each other. Returns the new `marked`.
DimSet merge_dimensions(Shape& shape, std::span<Shape* const> strides, DimSet marked = 0);

}  // namespace plait
