// The loops that fold along rows. Part of folds.cpp, included once for each SIMD target.
#if defined(PLAIT_SIMD_FOLD_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_FOLD_ROWS_INL
#undef PLAIT_SIMD_FOLD_ROWS_INL
#else
#define PLAIT_SIMD_FOLD_ROWS_INL
#endif

#include <algorithm>
#include <limits>

#include "backends/cpu/simd/fold_elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Reduce kKind, bool kQuick = false, class D>
HWY_INLINE hn::TFromD<D> fold_lanes([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    const auto halved = combine_vectors<kKind, kQuick>(hn::LowerHalf(half, v), hn::UpperHalf(half, v));
    return fold_lanes<kKind, kQuick>(half, halved);
  }
#endif
  return hn::GetLane(v);
}

template <Reduce kKind, class In>
HWY_INLINE Read<In> fold_in_order(const In* in, int64_t count) {
  Read<In> result = element(in);
  for (int64_t i = 1; i < count; ++i) result = combine<kKind>(result, element(in + i));
  return result;
}

/// A sum or a product of floating numbers.
template <Reduce kKind, class In>
HWY_INLINE Read<In> fold_ordered(const In* in, int64_t count) {
  constexpr int64_t kStep = kLanes<Read<In>>;
  if (count < kStep) return fold_in_order<kKind>(in, count);
  const hn::ScalableTag<Read<In>> d;
  auto total = load(d, in);
  int64_t i = kStep;
  if (count >= 4 * kStep) {
    auto second = load(d, in + kStep);
    auto third = load(d, in + 2 * kStep);
    auto fourth = load(d, in + 3 * kStep);
    for (i = 4 * kStep; i + 4 * kStep <= count; i += 4 * kStep) {
      total = combine_vectors<kKind>(total, load(d, in + i));
      second = combine_vectors<kKind>(second, load(d, in + i + kStep));
      third = combine_vectors<kKind>(third, load(d, in + i + 2 * kStep));
      fourth = combine_vectors<kKind>(fourth, load(d, in + i + 3 * kStep));
    }
    total = combine_vectors<kKind>(combine_vectors<kKind>(total, second), combine_vectors<kKind>(third, fourth));
  }
  for (int left = 3; left > 0 && i + kStep <= count; --left, i += kStep)
    total = combine_vectors<kKind>(total, load(d, in + i));
  if (i < count) {
    const auto with_last = combine_vectors<kKind>(total, load(d, in + count - kStep));
    total = hn::IfThenElse(hn::FirstN(d, i + kStep - count), total, with_last);
  }
  return fold_lanes<kKind>(d, total);
}

/// The additions of `fold_ordered`, with a vector of columns in place of each lane.
inline void sum_columns_as_rows(float* out, const float* in, int64_t pitch, int64_t rows, int64_t width) {
  constexpr int64_t kStep = kLanes<float>;
  const hn::ScalableTag<float> d;
  const int64_t step = rows < kStep ? 1 : kStep, in_fours = step == kStep ? rows / (4 * step) * 4 * step : 0;
  const int64_t in_whole = rows / step * step;
  for (int64_t next = 0; next < width; next += kStep) {
    const int64_t column = std::min(next, width - kStep);
    const auto row = [&](int64_t i) HWY_ATTR { return hn::LoadU(d, in + i * pitch + column); };
    hn::Vec<decltype(d)> totals[kStep];
    PLAIT_ROLLED
    for (int64_t lane = 0; lane < step; ++lane) {
      auto total = row(lane);
      if (in_fours > 0) {
        auto second = row(step + lane), third = row(2 * step + lane), fourth = row(3 * step + lane);
        PLAIT_ROLLED
        for (int64_t i = 4 * step + lane; i < in_fours; i += 4 * step) {
          total = hn::Add(total, row(i));
          second = hn::Add(second, row(i + step));
          third = hn::Add(third, row(i + 2 * step));
          fourth = hn::Add(fourth, row(i + 3 * step));
        }
        total = hn::Add(hn::Add(total, second), hn::Add(third, fourth));
      }
      PLAIT_ROLLED
      for (int64_t i = std::max(in_fours, step) + lane; i < in_whole; i += step) total = hn::Add(total, row(i));
      totals[lane] = rows - step + lane >= in_whole ? hn::Add(total, row(rows - step + lane)) : total;
    }
    for (int64_t half = step / 2; half > 0; half /= 2) {
      PLAIT_ROLLED
      for (int64_t lane = 0; lane < half; ++lane) totals[lane] = hn::Add(totals[lane], totals[lane + half]);
    }
    hn::StoreU(totals[0], d, out + column);
  }
}

/// The extreme of a row of any length, for those that `find_extreme` cannot take.
template <Reduce kKind, class In, class D>
HWY_INLINE Read<In> careful_extreme(D d, const In* in, int64_t count) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  if (count < kStep) {
    if constexpr (kStep * sizeof(Read<In>) > 16) return careful_extreme<kKind>(hn::Half<D>(), in, count);
    Read<In> best = element(in);
    PLAIT_ROLLED
    for (int64_t i = 1; i < count; ++i) best = combine<kKind>(best, element(in + i));
    return best;
  }
  auto best = load(d, in + count - kStep);
  PLAIT_ROLLED
  for (int64_t i = 0; i < count - kStep; i += kStep) best = combine_vectors<kKind>(best, load(d, in + i));
  return fold_lanes<kKind>(d, best);
}

template <Reduce kKind, class In>
HWY_INLINE Read<In> find_extreme(const In* in, int64_t count) {
  using T = Read<In>;
  constexpr int64_t kStep = kLanes<T>;
  constexpr bool kProbes = std::is_floating_point_v<T>;
  const hn::ScalableTag<T> d;
  if (count >= kStep) {
    const auto better = [](auto a, auto b) HWY_ATTR { return combine_vectors<kKind, true>(a, b); };
    auto even = load(d, in), odd = load(d, in + count - kStep);
    [[maybe_unused]] auto probe = hn::Add(even, odd);
    int64_t i = kStep;
    for (; i + 4 * kStep <= count; i += 4 * kStep) {
      const auto a = load(d, in + i), b = load(d, in + i + kStep);
      const auto c = load(d, in + i + 2 * kStep), e = load(d, in + i + 3 * kStep);
      even = better(even, better(a, b));
      odd = better(odd, better(c, e));
      if constexpr (kProbes) probe = hn::Add(probe, hn::Add(hn::Add(a, b), hn::Add(c, e)));
    }
    PLAIT_ROLLED
    for (; i + kStep < count; i += kStep) {
      even = better(even, load(d, in + i));
      if constexpr (kProbes) probe = hn::Add(probe, load(d, in + i));
    }
    bool is_sure = true;
    if constexpr (kProbes) is_sure = hn::AllFalse(d, hn::IsNaN(probe));
    if (is_sure) return fold_lanes<kKind, true>(d, better(even, odd));
  }
  return careful_extreme<kKind>(d, in, count);
}

template <Reduce kKind, class In>
HWY_NOINLINE void fold_blocks(Read<In>* results, const In* in, int64_t pitch, int64_t blocks, int64_t size) {
  for (int64_t b = 0; b < blocks; ++b, in += pitch) {
    if constexpr (kExtreme<kKind>) {
      results[b] = find_extreme<kKind>(in, size);
    } else if constexpr (std::is_integral_v<In>) {
      // Integers give the same in any order, so the compiler vectorises this.
      results[b] = fold_in_order<kKind>(in, size);
    } else {
      results[b] = fold_ordered<kKind>(in, size);
    }
  }
}

/// Folds a row in blocks of `size`, and returns how many there are.
template <Reduce kKind, class In>
HWY_INLINE int64_t fold_in_blocks(Read<In>* results, const In* row, int64_t length, int64_t size) {
  const int64_t whole = length / size;
  const int64_t rest = length % size;
  fold_blocks<kKind>(results, row, size, whole, size);
  if (rest != 0) fold_blocks<kKind>(results + whole, row + length - rest, 0, 1, rest);
  return whole + (rest != 0);
}

template <Reduce kKind, class In>
void fold_rows(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t length) {
  const auto* row = static_cast<const In*>(in);
  auto* results = reinterpret_cast<Read<In>*>(out.values);
  if (!is_ordered(kKind, dtype_of<Read<In>>) || length <= kBlock)
    return fold_blocks<kKind>(results, row, pitch, rows, length);
  // A row's blocks are folded after the next row's have been stored, so that their loads do not wait for the stores.
  Read<In> blocks[2][kMostBlocks];
  int64_t count = 0;
  for (int64_t r = 0; r <= rows; ++r) {
    if (r < rows) count = fold_in_blocks<kKind>(blocks[r % 2], row + r * pitch, length, kBlock);
    if (r > 0) fold_blocks<kKind>(results + r - 1, blocks[(r - 1) % 2], 0, 1, count);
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

// Finding the extreme and then its place is faster than carrying places along. A long row is searched only in the block
// that has the extreme.
template <Reduce kKind, class T>
void arg_rows(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t length) {
  constexpr Reduce kValue = kLarger<kKind> ? Reduce::max : Reduce::min;
  constexpr int64_t kSearched = 2048 / sizeof(T);
  const T* row = static_cast<const T*>(in);
  T* best = reinterpret_cast<T*>(out.values);
  if (length <= 2 * kSearched) {
    // Rows go together as far as they stay in the first-level cache.
    const int64_t together = rows == 1 ? 1 : 8 * kSearched / length;
    for (int64_t first = 0; first < rows; first += together) {
      const int64_t end = std::min(first + together, rows);
      fold_blocks<kValue>(best + first, row + first * pitch, pitch, end - first, length);
      for (int64_t r = first; r < end; ++r) out.places[r] = find(row + r * pitch, length, best[r]);
    }
    return;
  }
  T blocks[kLongestRow / kSearched];
  for (int64_t r = 0; r < rows; ++r, row += pitch) {
    const int64_t count = fold_in_blocks<kValue>(blocks, row, length, kSearched);
    int64_t winner = 0;
    for (int64_t b = 1; b < count; ++b) winner = beats<kKind>(blocks[b], blocks[winner]) ? b : winner;
    const int64_t start = winner * kSearched;
    best[r] = blocks[winner];
    out.places[r] = start + find(row + start, length - start, best[r]);
  }
}

/// The place of the first bool that is `kWanted`, or `length`.
template <bool kWanted>
HWY_INLINE int64_t find_truth(const uint8_t* row, int64_t length) {
  constexpr int64_t kStep = kLanes<uint8_t>;
  constexpr Reduce kKind = kWanted ? Reduce::max : Reduce::min;
  const hn::ScalableTag<uint8_t> d;
  const auto wanted = [d](auto v) HWY_ATTR { return kWanted ? hn::Ne(v, hn::Zero(d)) : hn::Eq(v, hn::Zero(d)); };
  int64_t i = 0;
  for (; i + 4 * kStep <= length; i += 4 * kStep) {
    const auto first = combine_vectors<kKind>(load(d, row + i), load(d, row + i + kStep));
    const auto second = combine_vectors<kKind>(load(d, row + i + 2 * kStep), load(d, row + i + 3 * kStep));
    if (!hn::AllFalse(d, wanted(combine_vectors<kKind>(first, second)))) break;
  }
  for (; i < length && length >= kStep; i += kStep) {
    i = std::min(i, length - kStep);
    if (const auto lane = hn::FindFirstTrue(d, wanted(load(d, row + i))); lane >= 0) return i + lane;
  }
  while (i < length && (row[i] != 0) != kWanted) ++i;
  return i;
}

/// No bool is beyond true or false, so a row ends at the first that is found.
template <Reduce kKind>
void truth_rows(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t length) {
  for (int64_t r = 0; r < rows; ++r) {
    const int64_t place = find_truth<kLarger<kKind>>(static_cast<const uint8_t*>(in) + r * pitch, length);
    out.values[r] = static_cast<std::byte>((place < length) == kLarger<kKind>);
    if constexpr (is_arg(kKind)) out.places[r] = place < length ? place : 0;
  }
}

/// Sums narrow integers into int64.
template <class In>
void total_rows(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t length) {
  static_assert(kLongestRow * 65535 <= std::numeric_limits<std::int32_t>::max());
  using Partial = std::conditional_t<sizeof(In) < 4, std::int32_t, int64_t>;
  const In* row = static_cast<const In*>(in);
  for (int64_t r = 0; r < rows; ++r, row += pitch) {
    Partial total = 0;
    int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (std::is_same_v<In, uint8_t>) {
      const hn::ScalableTag<In> d;
      const hn::ScalableTag<std::uint64_t> wide;
      auto totals = hn::Zero(wide);
#pragma GCC unroll 4
      for (; i + kLanes<In> <= length; i += kLanes<In>) totals = hn::Add(totals, hn::SumsOf8(load(d, row + i)));
      total = fold_lanes<Reduce::sum>(wide, totals);
    }
#endif
    for (; i < length; ++i) total += row[i];
    reinterpret_cast<int64_t*>(out.values)[r] = total;
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
