#pragma once

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/partition.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {

struct Interval {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// The rows of a row-major matrix that lie `pitch` apart.
template <class T>
struct PitchedRows {
  T* data;
  int64_t pitch;

  T* operator[](int64_t row) const { return data + row * pitch; }
  PitchedRows from(int64_t row, int64_t column) const { return {(*this)[row] + column, pitch}; }
};

/// The right operand of many products, which is packed once: `pieces` matrices of `[depth, columns]`, side by side.
template <class T>
class RepeatedFactor {
 public:
  /// One stride of `matrix` is 1. It will meet `all_rows` rows in all.
  RepeatedFactor(gemm::Matrix<T> matrix, int64_t depth, int64_t columns, int64_t pieces, int64_t all_rows)
      : matrix_(matrix),
        depth_(depth),
        columns_(columns),
        panels_(divide_up(columns, panel())),
        packed_(is_worth_packing(all_rows) ? pieces * panels_ * depth * panel() : 0) {
    if (packed_.data() == nullptr) return;
    const int workers = workers_for(static_cast<double>(pieces * depth * columns), 1 << 15);
    parallel_parts(workers, pieces * panels_, [&](int, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % panels_ * panel();
        kernels_.pack(matrix.from(0, i / panels_ * columns + first), depth, std::min(panel(), columns - first),
                      {packed_.data() + i * depth * panel(), panel(), depth * panel()});
      }
    });
  }

  /// Calls `f(columns)` on up to `workers` threads, for intervals that `multiply` can take.
  template <class F>
  void share_columns(int workers, const F& f) const {
    parallel_parts(static_cast<int>(std::min<int64_t>(workers, panels_)), panels_,
                   [&](int, int64_t begin, int64_t end) {
                     f(Interval{begin * panel(), std::min(end * panel(), columns_)});
                   });
  }

  /// Those `columns` of `c = a @ piece + bias`, or of `c +=`. The bias, which may be null, covers all the pieces.
  void multiply(int64_t piece, Interval columns, int64_t rows, PitchedRows<T> a, PitchedRows<T> c, bool accumulate,
                const T* bias = nullptr) const {
    const bool by_dots = packed_.data() == nullptr && matrix_.col != 1;
    for (int64_t first = columns.begin; first < columns.end; first += panel()) {
      const int64_t column = piece * columns_ + first;
      gemm::Block<T> block{rows,      std::min(panel(), columns.end - first), 0, {}, {}, c.data + first, c.pitch,
                           accumulate};
      for (int64_t done = 0; done < depth_; done += block.k, block.accumulate = true) {
        block.k = by_dots ? depth_ : std::min(kDepthAtOnce, depth_ - done);
        block.a = {a.data + done, a.pitch, 1};
        if (packed_.data() != nullptr) {
          block.b = {packed_.data() + ((piece * panels_ + first / panel()) * depth_ + done) * panel(), panel(), 0};
        } else {
          block.b = {matrix_.from(done, column).data, by_dots ? matrix_.col : matrix_.row, panel()};
        }
        if (bias != nullptr && done + block.k == depth_) block.bias = bias + column;
        (by_dots ? kernels_.dots : kernels_.tiles)(block);
      }
    }
  }

 private:
  /// So much of a panel stays in L2 while the rows go by.
  static constexpr int64_t kDepthAtOnce = 512;

  int64_t panel() const { return kernels_.geometry.panel; }
  bool is_worth_packing(int64_t all_rows) const {
    if (matrix_.data == nullptr) return false;
    return all_rows > 2 * gemm::kTileRows || (matrix_.col != 1 && depth_ < gemm::kMostLanes);
  }

  const gemm::Kernels<T>& kernels_ = std::get<gemm::Kernels<T>>(gemm::kernel_table());
  gemm::Matrix<T> matrix_;
  int64_t depth_, columns_, panels_;
  Scratch<T> packed_;
};

}  // namespace plait::cpu
