// The loops of reductions. The order in which they combine elements depends on their sizes alone.

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Reduce kKind>
constexpr bool kLarger = kKind == Reduce::max || kKind == Reduce::argmax;

template <class T>
HWY_INLINE bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// `||` and `?:` without the branches that would keep a loop from being vectorised.
HWY_INLINE bool either(bool a, bool b) { return a | b; }

template <class Int>
HWY_INLINE Int choose(bool first, Int a, Int b) {
  const Int mask = -static_cast<Int>(first);
  return (a & mask) | (b & ~mask);
}

/// Whether `a` displaces `b`, which came before it.
template <Reduce kKind, class T>
HWY_INLINE bool beats(T a, T b) {
  return !either(kLarger<kKind> ? a <= b : a >= b, is_nan(b));
}

template <Reduce kKind, class T>
HWY_INLINE T combine(T a, T b) {
  if constexpr (kKind == Reduce::sum) return a + b;
  if constexpr (kKind == Reduce::prod) return a * b;
  return either(kLarger<kKind> ? a > b : a < b, is_nan(a)) ? a : b;
}

template <Reduce kKind, class V>
HWY_INLINE V combine_vectors(V a, V b) {
  if constexpr (kKind == Reduce::sum) {
    return hn::Add(a, b);
  } else if constexpr (kKind == Reduce::prod) {
    return hn::Mul(a, b);
  } else {
    return extreme<kLarger<kKind>>(a, b);
  }
}

template <Reduce kKind, class D>
HWY_INLINE hn::TFromD<D> fold_lanes([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return fold_lanes<kKind>(half, combine_vectors<kKind>(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
#endif
  return hn::GetLane(v);
}

template <Reduce kKind, class T>
HWY_INLINE T fold_in_order(const T* in, int64_t count) {
  T result = in[0];
  for (int64_t i = 1; i < count; ++i) result = combine<kKind>(result, in[i]);
  return result;
}

template <Reduce kKind, class T>
HWY_INLINE T fold_block(const T* in, int64_t count) {
  // Integers give the same in any order, so the compiler vectorises those.
  if constexpr (std::is_floating_point_v<T>) {
    constexpr int64_t kStep = kLanes<T>;
    if (count >= kStep) {
      const hn::ScalableTag<T> d;
      auto total = hn::LoadU(d, in);
      int64_t i = kStep;
      if (count >= 4 * kStep) {
        auto second = hn::LoadU(d, in + kStep);
        auto third = hn::LoadU(d, in + 2 * kStep);
        auto fourth = hn::LoadU(d, in + 3 * kStep);
        for (i = 4 * kStep; i + 4 * kStep <= count; i += 4 * kStep) {
          total = combine_vectors<kKind>(total, hn::LoadU(d, in + i));
          second = combine_vectors<kKind>(second, hn::LoadU(d, in + i + kStep));
          third = combine_vectors<kKind>(third, hn::LoadU(d, in + i + 2 * kStep));
          fourth = combine_vectors<kKind>(fourth, hn::LoadU(d, in + i + 3 * kStep));
        }
        total = combine_vectors<kKind>(combine_vectors<kKind>(total, second), combine_vectors<kKind>(third, fourth));
      }
      for (int left = 3; left > 0 && i + kStep <= count; --left, i += kStep)
        total = combine_vectors<kKind>(total, hn::LoadU(d, in + i));
      if (i < count) {
        const auto with_last = combine_vectors<kKind>(total, hn::LoadU(d, in + count - kStep));
        total = hn::IfThenElse(hn::FirstN(d, i + kStep - count), total, with_last);
      }
      return fold_lanes<kKind>(d, total);
    }
  }
  return fold_in_order<kKind>(in, count);
}

template <Reduce kKind, class T>
HWY_NOINLINE void fold_blocks(T* results, const T* in, int64_t blocks, int64_t size) {
  for (int64_t b = 0; b < blocks; ++b) results[b] = fold_block<kKind>(in + b * size, size);
}

template <Reduce kKind, class T>
void fold_rows(Folded out, const void* in, int64_t rows, int64_t length) {
  const T* row = static_cast<const T*>(in);
  T* results = reinterpret_cast<T*>(out.values);
  // Only a sum or a product of floating numbers has an order to keep.
  constexpr bool kOrdered = std::is_floating_point_v<T> && (kKind == Reduce::sum || kKind == Reduce::prod);
  if (!kOrdered || length <= kBlock) return fold_blocks<kKind>(results, row, rows, length);
  const int64_t whole = length / kBlock;
  const int64_t rest = length % kBlock;
  T blocks[kMostBlocks];
  for (int64_t r = 0; r < rows; ++r, row += length) {
    fold_blocks<kKind>(blocks, row, whole, kBlock);
    if (rest != 0) fold_blocks<kKind>(blocks + whole, row + length - rest, 1, rest);
    fold_blocks<kKind>(results + r, blocks, 1, whole + (rest != 0));
  }
}

/// The first place of `value`, which is there.
template <class T>
HWY_INLINE int64_t find(const T* row, int64_t length, T value) {
  int64_t i = 0;
  if (is_nan(value)) {
    while (!is_nan(row[i])) ++i;
    return i;
  }
  const hn::ScalableTag<T> d;
  for (; i + kLanes<T> <= length; i += kLanes<T>) {
    const auto lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, row + i), hn::Set(d, value)));
    if (lane >= 0) return i + lane;
  }
  while (row[i] != value) ++i;
  return i;
}

// Finding the extreme and then its place is faster than carrying places along, while the row is in cache.
template <Reduce kKind, class T>
void arg_rows(Folded out, const void* in, int64_t rows, int64_t length) {
  constexpr Reduce kExtreme = kLarger<kKind> ? Reduce::max : Reduce::min;
  fold_rows<kExtreme, T>(out, in, rows, length);
  for (int64_t r = 0; r < rows; ++r)
    out.places[r] = find(static_cast<const T*>(in) + r * length, length, reinterpret_cast<T*>(out.values)[r]);
}

/// Folds `kRows` rows into `before`, and writes that to `results`.
template <Reduce kKind, int kRows, class T>
HWY_INLINE void fold_down(T* results, const T* before, const T* row, int64_t width) {
  int64_t c = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const hn::ScalableTag<T> d;
    for (; c + kLanes<T> <= width; c += kLanes<T>) {
      auto total = hn::LoadU(d, before + c);
      PLAIT_UNROLLED
      for (int r = 0; r < kRows; ++r) total = combine_vectors<kKind>(total, hn::LoadU(d, row + r * width + c));
      hn::StoreU(total, d, results + c);
    }
  }
  PLAIT_INDEPENDENT
  for (; c < width; ++c) {
    T total = before[c];
    PLAIT_UNROLLED
    for (int r = 0; r < kRows; ++r) total = combine<kKind>(total, row[r * width + c]);
    results[c] = total;
  }
}

template <Reduce kKind, class T>
HWY_NOINLINE void fold_columns(Folded out, const void* in, int64_t rows, int64_t width, int64_t, bool fresh) {
  T* results = reinterpret_cast<T*>(out.values);
  const T* row = static_cast<const T*>(in);
  const T* const end = row + rows * width;
  const T* before = fresh ? row : results;
  if (fresh) row += width;
  if constexpr (std::is_floating_point_v<T>)
    for (; end - row >= 4 * width; row += 4 * width, before = results) fold_down<kKind, 4>(results, before, row, width);
  for (; row != end; row += width, before = results) fold_down<kKind, 1>(results, before, row, width);
  if (before != results) std::copy_n(before, width, results);
}

template <Reduce kKind, class T>
void arg_columns(Folded out, const void* in, int64_t rows, int64_t width, int64_t place, bool fresh) {
  T* best = reinterpret_cast<T*>(out.values);
  const T* row = static_cast<const T*>(in);
  // The row that holds each column's best, or -1 for an earlier call's, in lanes as wide as the values'.
  hwy::MakeSigned<T> winners[kMostColumns];
  std::fill_n(winners, width, fresh ? 0 : -1);
  if (fresh) std::copy_n(row, width, best);
  for (hwy::MakeSigned<T> r = fresh ? 1 : 0; r < rows; ++r) {
    PLAIT_INDEPENDENT
    for (int64_t c = 0; c < width; ++c) {
      const T value = row[r * width + c];
      const T old = best[c];
      winners[c] = choose(beats<kKind>(value, old), r, winners[c]);
      best[c] = combine<kKind>(old, value);
    }
  }
  if (fresh) {
    for (int64_t c = 0; c < width; ++c) out.places[c] = place + winners[c];
  } else {
    for (int64_t c = 0; c < width; ++c) out.places[c] = choose(winners[c] >= 0, place + winners[c], out.places[c]);
  }
}

template <Reduce kKind, class T>
void fold_merge(Folded out, Folded other, int64_t count) {
  fold_columns<kKind, T>(out, other.values, 1, count, 0, false);
}

template <Reduce kKind, class T>
void arg_merge(Folded out, Folded other, int64_t count) {
  T* best = reinterpret_cast<T*>(out.values);
  const T* values = reinterpret_cast<const T*>(other.values);
  PLAIT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const int64_t earlier = std::min(out.places[i], other.places[i]);
    const int64_t unless_beaten = choose(beats<kKind>(best[i], values[i]), out.places[i], earlier);
    out.places[i] = choose(beats<kKind>(values[i], best[i]), other.places[i], unless_beaten);
    best[i] = combine<kKind>(best[i], values[i]);
  }
}

template <Reduce kKind, class T>
FoldLoops loops_of() {
  if constexpr (is_arg(kKind)) {
    return {arg_rows<kKind, T>, arg_columns<kKind, T>, arg_merge<kKind, T>};
  } else {
    return {fold_rows<kKind, T>, fold_columns<kKind, T>, fold_merge<kKind, T>};
  }
}

/// Sums and products are done in `Wrapping`, where they cannot overflow.
template <class T, class Wrapping = T>
void install_type(Kernels& table) {
  using enum Reduce;
  table.fold[sum][dtype_of<T>] = loops_of<sum, Wrapping>();
  table.fold[prod][dtype_of<T>] = loops_of<prod, Wrapping>();
  table.fold[min][dtype_of<T>] = loops_of<min, T>();
  table.fold[max][dtype_of<T>] = loops_of<max, T>();
  table.fold[argmin][dtype_of<T>] = loops_of<argmin, T>();
  table.fold[argmax][dtype_of<T>] = loops_of<argmax, T>();
}

}  // namespace

void install_folds(Kernels& table) {
  install_type<float>(table);
  install_type<double>(table);
  install_type<std::int32_t, std::uint32_t>(table);
  install_type<std::int64_t, std::uint64_t>(table);
  install_type<std::uint64_t>(table);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
