// Copies between strided blocks: how tiles are gathered and scattered.

#include <algorithm>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/copy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <class T, int64_t kStride>
HWY_INLINE void read_every(T* HWY_RESTRICT out, const T* HWY_RESTRICT in, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = in[i * kStride];
}

/// Copies a row, or repeats one element along it, with a last vector that may overlap the one before.
template <bool kSplat, class D, class T>
HWY_INLINE void write_row(D d, T* out, const T* in, int64_t count) {
  const Operand<T, kSplat> from(in);
  const int64_t end = count - hn::Lanes(d);
  for (int64_t i = 0; i < end; i += hn::Lanes(d)) hn::StoreU(from.load(d, i), d, out + i);
  hn::StoreU(from.load(d, end), d, out + end);
}

/// Rows of 2 to `2 * kMost` elements, each as two of the widest vectors that fit in it.
template <bool kSplat, size_t kMost, class T>
HWY_INLINE void write_short_rows(T* out, int64_t out_stride, const T* in, int64_t in_stride, int64_t rows,
                                 int64_t columns) {
  if constexpr (kMost > 2) {
    if (columns < kMost) return write_short_rows<kSplat, kMost / 2>(out, out_stride, in, in_stride, rows, columns);
  }
  const hn::CappedTag<T, kMost> d;
  const int64_t end = columns - kMost;
  for (int64_t r = 0; r < rows; ++r, out += out_stride) {
    const Operand<T, kSplat> from(in + r * in_stride);
    hn::StoreU(from.load(d, 0), d, out);
    hn::StoreU(from.load(d, end), d, out + end);
  }
}

/// Makes dense rows of `kColumns` from columns that are each dense, such as the planes of an image.
template <int64_t kColumns, class T>
HWY_NOINLINE void interleave(T* HWY_RESTRICT out, const T* HWY_RESTRICT in, int64_t in_stride, int64_t rows) {
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t c = 0; c < kColumns; ++c) out[r * kColumns + c] = in[c * in_stride + r];
}

template <class T>
struct Repeated {
  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, size_t i) const {
    return element.load(d, i);
  }

  Operand<T, true> element;
};

template <class T>
HWY_NOINLINE void fill(T* out, const T* in, int64_t count) {
  if constexpr (sizeof(T) == 1) {
    std::memset(out, *in, count);
  } else {
    write_vectors(out, count, Repeated<T>{in});
  }
}

template <class T>
HWY_INLINE void copy_row(T* out, int64_t out_stride, const T* in, int64_t in_stride, int64_t count) {
  if (out_stride == 1 && count >= kLanes<T>) {
    switch (in_stride) {
      case -1: return read_every<T, -1>(out, in, count);
      case 0:
        return count > 8 * kLanes<T> ? fill(out, in, count) : write_row<true>(hn::ScalableTag<T>(), out, in, count);
      case 1: return write_row<false>(hn::ScalableTag<T>(), out, in, count);
      case 2: return read_every<T, 2>(out, in, count);
      case 3: return read_every<T, 3>(out, in, count);
      case 4: return read_every<T, 4>(out, in, count);
      default: break;
    }
  }
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) out[i * out_stride] = in[i * in_stride];
}

/// The side of a square that is transposed in registers. Interleaving works within 16 bytes on every target.
template <class T>
constexpr int64_t kSide = hn::MaxLanes(hn::CappedTag<T, 16 / sizeof(T)>());

template <class T>
HWY_INLINE void transpose_square(T* out, int64_t out_stride, const T* in, int64_t in_stride) {
  constexpr int64_t kN = kSide<T>;
  const hn::CappedTag<T, kN> d;
  hn::Vec<decltype(d)> v[kN];
  PLAIT_UNROLLED
  for (int64_t i = 0; i < kN; ++i) v[i] = hn::LoadU(d, in + i * in_stride);
#if HWY_TARGET != HWY_SCALAR
  // Each perfect shuffle rotates the bits of (row, column) by one.
  PLAIT_UNROLLED
  for (int64_t done = 1; done < kN; done *= 2) {
    hn::Vec<decltype(d)> shuffled[kN];
    PLAIT_UNROLLED
    for (int64_t i = 0; i < kN / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, v[i], v[i + kN / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kN / 2]);
    }
    PLAIT_UNROLLED
    for (int64_t i = 0; i < kN; ++i) v[i] = shuffled[i];
  }
#endif
  PLAIT_UNROLLED
  for (int64_t i = 0; i < kN; ++i) hn::StoreU(v[i], d, out + i * out_stride);
}

/// `out[r * out_stride + c] = in[c * in_stride + r]`, a few rows of `out` at a time or a few of `in`. Squares at the
/// far edges overlap their neighbours.
template <bool kByRows, class T>
HWY_INLINE void transpose_squares(T* out, int64_t out_stride, const T* in, int64_t in_stride, int64_t rows,
                                  int64_t columns) {
  for (int64_t i = 0; i < (kByRows ? rows : columns); i += kSide<T>) {
    for (int64_t j = 0; j < (kByRows ? columns : rows); j += kSide<T>) {
      const int64_t r = std::min(kByRows ? i : j, rows - kSide<T>);
      const int64_t c = std::min(kByRows ? j : i, columns - kSide<T>);
      transpose_square(out + r * out_stride + c, out_stride, in + c * in_stride + r, in_stride);
    }
  }
}

template <class T>
HWY_NOINLINE void transpose(T* out, int64_t out_stride, const T* in, int64_t in_stride, int64_t rows, int64_t columns) {
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  // Lines that are a power of two apart evict each other, so few are ever left half read or half written.
  if (rows < kLine) return transpose_squares<true>(out, out_stride, in, in_stride, rows, columns);
  if (columns < kLine) return transpose_squares<false>(out, out_stride, in, in_stride, rows, columns);
  for (int64_t row = 0; row < rows; row += kLine) {
    const int64_t r = std::min(row, rows - kLine);
    for (int64_t column = 0; column < columns; column += kLine) {
      const int64_t c = std::min(column, columns - kLine);
      // Eight lines at a time fit in a set of the cache, and more are put together elsewhere.
      if constexpr (kLine <= 8) {
        transpose_squares<true>(out + r * out_stride + c, out_stride, in + c * in_stride + r, in_stride, kLine, kLine);
        continue;
      }
      alignas(kCacheLine) T lines[kLine * kLine];
      transpose_squares<false>(lines, kLine, in + c * in_stride + r, in_stride, kLine, kLine);
      for (int64_t i = 0; i < kLine; ++i)
        write_row<false>(hn::ScalableTag<T>(), out + (r + i) * out_stride + c, lines + i * kLine, kLine);
    }
  }
}

template <class T>
void copy_loop(void* out, Pitch to, const void* in, Pitch from, int64_t rows, int64_t columns) {
  T* target = static_cast<T*>(out);
  const T* source = static_cast<const T*>(in);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  if (to.column == 1 && to.row == columns && from.row == 1) {
    if (columns == 2) return interleave<2>(target, source, from.column, rows);
    if (columns == 3) return interleave<3>(target, source, from.column, rows);
    if (columns == 4) return interleave<4>(target, source, from.column, rows);
  }
  if (to.column == 1 && columns >= 2 && columns <= 2 * kLanes<T>) {
    if (from.column == 0) return write_short_rows<true, kLanes<T>>(target, to.row, source, from.row, rows, columns);
    if (from.column == 1) return write_short_rows<false, kLanes<T>>(target, to.row, source, from.row, rows, columns);
  }
#endif
  if (std::min(rows, columns) >= kSide<T>) {
    if (to.column == 1 && from.row == 1 && from.column > 1)
      return transpose(target, to.row, source, from.column, rows, columns);
    if (from.column == 1 && to.row == 1 && to.column > 1)
      return transpose(target, to.column, source, from.row, columns, rows);
  }
  // Rows that are too short for a vector are walked the long way.
  if (columns < rows && columns < std::min<int64_t>(kLanes<T>, 8)) {
    std::swap(rows, columns);
    std::swap(to.row, to.column);
    std::swap(from.row, from.column);
  }
  for (int64_t r = 0; r < rows; ++r)
    copy_row(target + r * to.row, to.column, source + r * from.row, from.column, columns);
}

}  // namespace

void install_copies(Kernels& table) {
  for (const DTypeTraits& row : kDTypes)
    table.copy[row.dtype] = visit_bits(row.dtype, []<class Bits>(Bits) { return &copy_loop<Bits>; });
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
