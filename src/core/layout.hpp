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

/// `dim` counted from the front. As in PyTorch, a 0-d tensor takes 0 and -1.
std::size_t wrap_dim(const char* operation, int64_t dim, std::size_t rank);

/// Throws DimensionError if a dimension is out of range or repeated.
DimSet wrap_dims(const char* operation, const Dims& dims, std::size_t rank);

Shape broadcast_shapes(const char* operation, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// Turns sizes into their row-major strides.
inline void make_dense(Shape& sizes) {
  int64_t stride = 1;
  for (std::size_t d = sizes.size(); d-- > 0;) stride *= std::max<int64_t>(std::exchange(sizes[d], stride), 1);
}

inline Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  make_dense(strides);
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
    Layout layout(shape, shape, 0);
    make_dense(layout.strides);
    return layout;
  }

  std::size_t rank() const { return shape.size(); }
  int64_t numel() const { return plait::numel(shape); }
  bool is_contiguous() const {
    int64_t expected = 1;
    bool contiguous = true;
    for (std::size_t d = rank(); d-- > 0;) {
      contiguous &= shape[d] == 1 || strides[d] == expected;
      expected *= shape[d];
    }
    return contiguous || expected == 0;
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
