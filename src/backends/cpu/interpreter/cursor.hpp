#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {

/// A place in the row-major order of a shape that has at least one dimension.
class Cursor {
 public:
  Cursor(std::span<const int64_t> shape, int64_t place) : shape_(shape), last_(shape.size() - 1) {
    for (std::size_t d = last_; d > 0; --d) {
      index_[d] = place % shape[d];
      place /= shape[d];
    }
    index_[0] = place;
  }

  int64_t offset(const Shape& strides) const {
    int64_t sum = 0;
    for (std::size_t d = 0; d <= last_; ++d) sum += index_[d] * strides[d];
    return sum;
  }

  Pitch pitch(const Shape& strides) const { return {last_ > 0 ? strides[last_ - 1] : 0, strides[last_]}; }

  /// Moves over `count` elements, as few blocks of the last two dimensions, and calls `f(done, rows, columns)` at the
  /// start of each. `done` counts the elements before the block.
  template <class F>
  void walk(int64_t count, const F& f) {
    const int64_t width = shape_[last_];
    for (int64_t done = 0;;) {
      const int64_t columns = std::min(width - index_[last_], count - done);
      const bool whole_rows = columns == width && last_ > 0;
      const int64_t rows = whole_rows ? std::min((count - done) / width, shape_[last_ - 1] - index_[last_ - 1]) : 1;
      f(done, rows, columns);
      done += rows * columns;
      if (done == count) return;
      index_[last_] = 0;
      index_[last_ - 1] += rows;
      for (std::size_t d = last_ - 1; index_[d] == shape_[d]; --d) {
        index_[d] = 0;
        ++index_[d - 1];
      }
    }
  }

 private:
  std::span<const int64_t> shape_;
  std::size_t last_;
  int64_t index_[max_rank];
};

}  // namespace plait::cpu
