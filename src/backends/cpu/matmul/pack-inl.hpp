// Compiled once for each SIMD target, which is why the include guard toggles.
#if defined(PLAIT_MATMUL_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_PACK_INL
#undef PLAIT_MATMUL_PACK_INL
#else
#define PLAIT_MATMUL_PACK_INL
#endif

#include <algorithm>
#include <bit>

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

// Without hardware support, Highway 1.0 converts float16 infinities and NaN wrongly.
constexpr bool kNativeFloat16 = HWY_ARCH_X86 ? HWY_TARGET <= HWY_AVX2 : HWY_ARCH_ARM_A64 && kLanes<float> == 4;

template <class From, class T>
void widen_from(const void* memory, int64_t stride, int64_t count, T* to) {
  const auto* from = static_cast<const From*>(memory);
  int64_t i = 0;
  if constexpr (std::is_same_v<From, Float16> && kNativeFloat16) {
    const hn::ScalableTag<T> d;
    const hn::Rebind<hwy::float16_t, decltype(d)> halves;
    for (; stride == 1 && i + kLanes<T> <= count; i += kLanes<T>)
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(halves, static_cast<const hwy::float16_t*>(memory) + i)), d, to + i);
  }
  for (; i < count; ++i) {
    if constexpr (std::is_same_v<From, BFloat16>) {
      to[i] = std::bit_cast<float>(std::uint32_t{from[i * stride].bits} << 16);
    } else {
      to[i] = from[i * stride];
    }
  }
}

template <class To, class T>
void narrow_to(const T* from, int64_t count, void* memory) {
  for (int64_t i = 0; i < count; ++i) static_cast<To*>(memory)[i] = static_cast<To>(from[i]);
}

// Only the low bits of an integer sum are kept, so it does not matter that signed operands are extended with zeros.
template <class T>
void widen(DType dtype, const void* from, int64_t stride, int64_t count, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    (dtype == float16 ? widen_from<Float16, T> : widen_from<BFloat16, T>)(from, stride, count, to);
  } else {
    (element_size(dtype) == 1 ? widen_from<std::uint8_t, T> : widen_from<std::uint16_t, T>)(from, stride, count, to);
  }
}

template <class T>
void narrow(DType dtype, const T* from, int64_t count, void* to) {
  if constexpr (std::is_same_v<T, float>) {
    (dtype == float16 ? narrow_to<Float16, T> : narrow_to<BFloat16, T>)(from, count, to);
  } else {
    (element_size(dtype) == 1 ? narrow_to<std::uint8_t, T> : narrow_to<std::uint16_t, T>)(from, count, to);
  }
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
