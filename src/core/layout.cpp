#include "core/layout.hpp"

#include <cstdlib>

#include "core/fail.hpp"
#include "core/limits.hpp"

namespace plait {

void check_shape(const char* operation, const Shape& shape) {
  if (shape.size() > max_rank)
    fail<DimensionError>("{}: a tensor has at most {} dimensions, not {}", operation, max_rank, shape.size());
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail<ShapeError>("{}: shape {} has a negative size", operation, shape);
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMostElements)
      fail<ShapeError>("{}: shape {} has too many elements; the limit is 2^59", operation, shape);
  }
}

void fail_dim(const char* operation, int64_t dim, int64_t count) {
  fail<DimensionError>("{}: dimension {} is out of range; expected {} to {}", operation, dim, -count, count - 1);
}

DimSet wrap_dims(const char* operation, const Dims& dims, std::size_t rank) {
  DimSet set = 0;
  for (const int64_t dim : dims) {
    const std::size_t d = wrap_dim(operation, dim, rank);
    if (contains(set, d)) fail<DimensionError>("{}: dimension {} appears twice in {}", operation, d, dims);
    set |= dim_bit(d);
  }
  return set & all_dims(rank);
}

Shape broadcast_shapes(const char* operation, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[lead + d];
    if (size == 1) {
      size = shorter[d];
    } else if (shorter[d] != 1 && shorter[d] != size) {
      fail<ShapeError>("{}: shapes {} and {} do not broadcast: sizes {} and {} differ and neither is 1", operation, a,
                       b, size, shorter[d]);
    }
  }
  check_shape(operation, result);
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  return std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](int64_t size, int64_t target) { return size == 1 || size == target; });
}

bool Layout::may_overlap_itself() const {
  if (is_contiguous()) return false;
  InlineVector<std::pair<int64_t, int64_t>, 6> steps;
  for (std::size_t d = 0; d < rank(); ++d)
    if (shape[d] > 1) steps.emplace_back(std::abs(strides[d]), shape[d]);
  std::sort(steps.begin(), steps.end());
  int64_t covered = 0;
  for (const auto& [stride, size] : steps) {
    if (stride <= covered) return true;
    covered += stride * (size - 1);
  }
  return false;
}

Layout::Reach Layout::reach() const {
  Reach reach{offset, offset};
  for (std::size_t d = 0; d < rank(); ++d) (strides[d] < 0 ? reach.first : reach.last) += strides[d] * (shape[d] - 1);
  return reach;
}

Shape Layout::broadcast_strides(const Shape& target) const {
  Shape result = target;
  const std::size_t lead = target.size() - rank();
  for (std::size_t d = 0; d < target.size(); ++d)
    result[d] = d >= lead && shape[d - lead] == target[d] ? strides[d - lead] : 0;
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  if (is_contiguous()) return Layout(target, dense_strides(target), offset);
  // After merging, each dimension is a run that cannot be extended, and the target may only cut runs up.
  Layout runs = *this;
  Shape* const run_strides[] = {&runs.strides};
  merge_dimensions(runs.shape, run_strides);
  Layout result{target, target, offset};
  std::size_t run = runs.rank() - 1;
  int64_t taken = 1;
  for (std::size_t d = target.size(); d-- > 0;) {
    if (taken == runs.shape[run] && target[d] != 1) {
      --run;
      taken = 1;
    }
    result.strides[d] = runs.strides[run] * taken;
    taken *= target[d];
    if (runs.shape[run] % taken != 0) return std::nullopt;
  }
  return result;
}

void check_within(const char* operation, const Layout& layout, int64_t size) {
  check_shape(operation, layout.shape);
  if (layout.strides.size() != layout.rank())
    fail<DimensionError>("{}: shape {} and strides {} differ in length", operation, layout.shape, layout.strides);
  // Even the strides that lead to no element are bounded, since views do arithmetic on them.
  int64_t room = kMostElements;
  for (std::size_t d = 0; d < layout.rank(); ++d) {
    const int64_t stride = layout.strides[d];
    int64_t length = 0;
    if (stride < -2 * kMostElements || stride > 2 * kMostElements ||
        __builtin_mul_overflow(std::abs(stride), std::max<int64_t>(layout.shape[d] - 1, 0), &length) || length >= room)
      fail<StorageError>("{}: shape {} with strides {} reaches outside any storage", operation, layout.shape,
                         layout.strides);
    room -= length;
  }
  if (layout.offset < 0 || layout.offset > size ||
      (layout.numel() > 0 && (layout.reach().first < 0 || layout.reach().last >= size)))
    fail<StorageError>("{}: shape {} with strides {} and offset {} reaches outside a storage of {} elements", operation,
                       layout.shape, layout.strides, layout.offset, size);
}

DimSet merge_dimensions(Shape& shape, std::span<Shape* const> strides, DimSet marked) {
  std::size_t rank = 0;
  DimSet merged_marks = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    const bool joins = rank > 0 && contains(merged_marks, rank - 1) == contains(marked, d) &&
                       std::all_of(strides.begin(), strides.end(),
                                   [&](const Shape* s) { return (*s)[rank - 1] == (*s)[d] * shape[d]; });
    if (joins) {
      shape[rank - 1] *= shape[d];
    } else {
      if (contains(marked, d)) merged_marks |= dim_bit(rank);
      shape[rank++] = shape[d];
    }
    for (Shape* s : strides) (*s)[rank - 1] = (*s)[d];
  }
  shape.resize(rank);
  for (Shape* s : strides) s->resize(rank);
  return merged_marks;
}

}  // namespace plait
