// Copies a matrix into panels. Included once for each SIMD target.
#if defined(PLAIT_MATMUL_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_PACK_INL
#undef PLAIT_MATMUL_PACK_INL
#else
#define PLAIT_MATMUL_PACK_INL
#endif

#include <algorithm>
#include <cstdint>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/cpu/matmul/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

template <class T>
HWY_INLINE T* column_of(Panels<T> panels, std::uint64_t col) {
  return panels.data + col / kPanel<T> * panels.panel + col % kPanel<T>;
}

/// Copies whole vectors of contiguous rows. Returns how many columns that covered.
template <class T>
int64_t pack_rows(Matrix<T> from, int64_t rows, int64_t cols, Panels<T> to) {
  constexpr int N = kLanes<T>;
  const hn::ScalableTag<T> d;
  for (int64_t i = 0; i < rows; ++i) {
    const T* source = from.data + i * from.row;
    T* target = to.data + i * to.row;
    int64_t j = 0;
    for (; j + kPanel<T> <= cols; j += kPanel<T>, target += to.panel) {
      // The runs are too short for the processor's own prefetcher.
      hwy::Prefetch(source + 4 * from.row + j);
      PLAIT_UNROLLED
      for (int v = 0; v < kTileVectors; ++v) hn::StoreU(hn::LoadU(d, source + j + v * N), d, target + v * N);
    }
    for (; j + N <= cols; j += N, target += N) hn::StoreU(hn::LoadU(d, source + j), d, target);
  }
  return cols / N * N;
}

#if HWY_TARGET != HWY_SCALAR

/// Fills each 128-bit block of a vector from its own place: the block that starts at lane `i` from `from + i * stride`.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* from, int64_t stride) {
  if constexpr (kLanesOf<D> * sizeof(T) == 16) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + kLanesOf<D> / 2 * stride, stride), load_blocks(half, from, stride));
  }
}

/// Transposes 128 bits from each of a vector's worth of lines. The loads cross the blocks, so no shuffle has to.
template <class T>
HWY_INLINE void transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  const hn::ScalableTag<T> d;
  const auto v0 = load_blocks(d, from, from_stride);
  const auto v1 = load_blocks(d, from + from_stride, from_stride);
  if constexpr (sizeof(T) == 8) {
    hn::StoreU(hn::InterleaveLower(d, v0, v1), d, to);
    hn::StoreU(hn::InterleaveUpper(d, v0, v1), d, to + to_stride);
  } else {
    const auto v2 = load_blocks(d, from + 2 * from_stride, from_stride);
    const auto v3 = load_blocks(d, from + 3 * from_stride, from_stride);
    const auto low_even = hn::InterleaveLower(d, v0, v2), low_odd = hn::InterleaveLower(d, v1, v3);
    const auto high_even = hn::InterleaveUpper(d, v0, v2), high_odd = hn::InterleaveUpper(d, v1, v3);
    hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
    hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + to_stride);
    hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, to + 2 * to_stride);
    hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, to + 3 * to_stride);
  }
}

/// As `pack_rows`, from contiguous columns.
template <class T>
int64_t pack_columns(Matrix<T> from, int64_t rows, int64_t cols, Panels<T> to) {
  constexpr int N = kLanes<T>;
  constexpr int kStep = 16 / sizeof(T);
  constexpr int kLine = 64 / sizeof(T);
  if (rows < kStep) return 0;
  for (int64_t j = 0; j + N <= cols; j += N) {
    const T* source = from.data + j * from.col;
    T* target = column_of(to, j);
    for (int64_t next = 0; next < rows; next += kStep) {
      if (next % kLine == 0) {
        PLAIT_UNROLLED
        for (int line = N; line < 2 * N; ++line) hwy::Prefetch(source + line * from.col + next);
      }
      const int64_t i = std::min(next, rows - kStep);
      transpose(source + i, from.col, target + i * to.row, to.row);
    }
  }
  return cols / N * N;
}

#endif

template <class T>
void pack(Matrix<T> from, int64_t rows, int64_t cols, Panels<T> to) {
  int64_t done = 0;
  if (from.col == 1) done = pack_rows(from, rows, cols, to);
#if HWY_TARGET != HWY_SCALAR
  if (from.col != 1 && from.row == 1) done = pack_columns(from, rows, cols, to);
#endif
  // A band of rows at a time, so that neither side is walked against its grain for long.
  constexpr int64_t kBand = 16;
  for (int64_t band = 0; band < rows && done < cols; band += kBand) {
    const int64_t end = std::min(band + kBand, rows);
    for (int64_t j = done; j < cols; ++j) {
      T* target = column_of(to, j);
      for (int64_t i = band; i < end; ++i) target[i * to.row] = from.data[i * from.row + j * from.col];
    }
  }
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
