#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/simd/kernels.hpp"

// The loops of reductions. A pitch is the distance between rows, in elements, and may be zero or negative.

namespace plait::cpu {

/// Results of folding, in their kernel's `accumulator`. Only the `arg` kinds use `places`.
struct Folded {
  std::byte* values;
  int64_t* places;
};

/// The most rows that one call of `columns` takes.
inline constexpr int64_t kMostFoldedRows = 64;

/// The loops of one kind of reduction over elements of one dtype.
struct FoldKernel {
  /// Folds each row of `[rows, length]`; `length` is at most kLongestRow. Places count from the row's start.
  void (*rows)(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t length);
  /// Folds the rows of `[rows, width]` into `out`, in order, or over it if `fresh`. The first has `place`.
  void (*columns)(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t width, int64_t place, bool fresh);
  /// Folds `other` into `out`, element by element.
  void (*merge)(Folded out, Folded other, int64_t count);
  /// Of the results. Half precision is folded in float32, and narrow integers are summed in int64.
  DType accumulator;

  bool exists() const { return rows != nullptr; }
};

/// Every compute type has all its kernels, and a narrower dtype those that pay.
struct Folds : Table<Reduce, static_cast<std::size_t>(Reduce::argmax) + 1, ByDType<FoldKernel>> {
  /// Each square is rounded before it is added, as a step of a Program would round it.
  ByDType<FoldKernel> sum_of_squares;
  /// Sums each column of `[rows, width]` in the order in which a row of as many is summed. `rows` is at most kBlock,
  /// and `width` at least the lanes of a vector.
  void (*sum_columns_as_rows)(float* out, const float* in, int64_t pitch, int64_t rows, int64_t width);
};

inline const FoldKernel& fold_kernel(Reduce kind, DType dtype) { return (*kernels().folds)[kind][dtype]; }

/// Whether the result depends on the order in which elements are combined.
constexpr bool is_ordered(Reduce kind, DType dtype) { return kind <= Reduce::prod && is_floating_point(dtype); }

/// What elements of `dtype` are folded into.
inline DType accumulator_of(Reduce kind, DType dtype) {
  return fold_kernel(kind, fold_kernel(kind, dtype).exists() ? dtype : compute_type(dtype)).accumulator;
}

/// Whether a cast to `accumulator` before folding can be left to the kernel of `dtype`.
inline bool kernel_widens(Reduce kind, DType dtype, DType accumulator) {
  const FoldKernel& kernel = fold_kernel(kind, dtype);
  return kernel.exists() && kernel.accumulator == accumulator;
}

}  // namespace plait::cpu
