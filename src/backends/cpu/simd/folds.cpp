// The loops of reductions. The order in which they combine elements depends on their sizes alone.

#include "backends/cpu/simd/folds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using std::uint8_t;

// Elements and pairs of them.

template <Reduce kKind>
constexpr bool kLarger = kKind == Reduce::max || kKind == Reduce::argmax;
template <Reduce kKind>
constexpr bool kExtreme = kKind >= Reduce::min;

template <class In>
constexpr bool kHalf = std::is_same_v<In, Float16> || std::is_same_v<In, BFloat16>;

/// An element that is read as its square.
template <class T>
struct Squared {
  T root;
};

template <class In>
std::conditional_t<kHalf<In>, float, In> read_as(In);
template <class T>
T read_as(Squared<T>);
/// What an element is read as.
template <class In>
using Read = decltype(read_as(In()));

template <class D, class In>
HWY_INLINE hn::Vec<D> load(D d, const In* in) {
  if constexpr (kHalf<In>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &in->bits);
    if constexpr (std::is_same_v<In, Float16>) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
    } else {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
    }
  } else if constexpr (std::is_class_v<In>) {
    return hn::Mul(hn::LoadU(d, &in->root), hn::LoadU(d, &in->root));
  } else {
    return hn::LoadU(d, in);
  }
}

template <class In>
HWY_INLINE Read<In> element(const In* in) {
  if constexpr (std::is_class_v<In>) {
    return hn::GetLane(load(hn::CappedTag<Read<In>, 1>(), in));
  } else {
    return *in;
  }
}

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

/// With `kQuick`, an extreme may lose a NaN. Adding the elements up as well shows whether there can have been one, and
/// the two together take half the instructions.
template <Reduce kKind, bool kQuick = false, class V>
HWY_INLINE V combine_vectors(V a, V b) {
  if constexpr (kKind == Reduce::sum) {
    return hn::Add(a, b);
  } else if constexpr (kKind == Reduce::prod) {
    return hn::Mul(a, b);
  } else if constexpr (kQuick) {
    return kLarger<kKind> ? hn::Max(a, b) : hn::Min(a, b);
  } else {
    return extreme<kLarger<kKind>>(a, b);
  }
}

// Rows.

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
      _Pragma("GCC unroll 4") for (; i + kLanes<In> <= length; i += kLanes<In>) totals =
          hn::Add(totals, hn::SumsOf8(load(d, row + i)));
      total = fold_lanes<Reduce::sum>(wide, totals);
    }
#endif
    for (; i < length; ++i) total += row[i];
    reinterpret_cast<int64_t*>(out.values)[r] = total;
  }
}

// Columns.

/// Folds the `rows` of `kVectors` vectors, in registers. Returns false, having stored nothing, if `kQuick` may have
/// lost a NaN.
template <Reduce kKind, int kVectors, bool kQuick, class In>
HWY_INLINE bool fold_down(Read<In>* results, const In* in, int64_t pitch, int64_t rows, bool fresh) {
  constexpr int64_t kStep = kLanes<Read<In>>;
  constexpr bool kProbes = kQuick && kExtreme<kKind> && std::is_floating_point_v<Read<In>>;
  const hn::ScalableTag<Read<In>> d;
  hn::Vec<decltype(d)> totals[kVectors];
  [[maybe_unused]] hn::Vec<decltype(d)> probes[kVectors];
  PLAIT_UNROLLED
  for (int v = 0; v < kVectors; ++v)
    probes[v] = totals[v] = fresh ? load(d, in + v * kStep) : load(d, results + v * kStep);
  PLAIT_ROLLED
  for (int64_t r = fresh ? 1 : 0; r < rows; ++r) {
    PLAIT_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      const auto next = load(d, in + r * pitch + v * kStep);
      totals[v] = combine_vectors<kKind, kQuick>(totals[v], next);
      if constexpr (kProbes) probes[v] = hn::Add(probes[v], next);
    }
  }
  if constexpr (kProbes) {
    PLAIT_UNROLLED
    for (int v = 1; v < kVectors; ++v) probes[0] = hn::Add(probes[0], probes[v]);
    if (!hn::AllFalse(d, hn::IsNaN(probes[0]))) return false;
  }
  PLAIT_UNROLLED
  for (int v = 0; v < kVectors; ++v) hn::StoreU(totals[v], d, results + v * kStep);
  return true;
}

template <Reduce kKind, class In>
HWY_NOINLINE void fold_columns(Folded out, const void* from, int64_t pitch, int64_t rows, int64_t width, int64_t,
                               bool fresh) {
  using T = Read<In>;
  constexpr int64_t kStep = kLanes<T>;
  // More rows than this at a time are more streams than a prefetcher follows.
  constexpr int64_t kBand = 8;
  T* results = reinterpret_cast<T*>(out.values);
  const In* in = static_cast<const In*>(from);
  for (; rows > 0; rows -= kBand, in += kBand * pitch, fresh = false) {
    const int64_t band = std::min(rows, kBand);
    int64_t c = 0;
    if constexpr (kKind != Reduce::prod || std::is_floating_point_v<T>) {
      while (c + 4 * kStep <= width && fold_down<kKind, 4, true>(results + c, in + c, pitch, band, fresh))
        c += 4 * kStep;
      for (; c + kStep <= width || ((kExtreme<kKind> || fresh) && c > 0 && c < width); c += kStep) {
        // An extreme, or a fresh result, is none the worse for meeting some elements twice.
        c = std::min(c, width - kStep);
        fold_down<kKind, 1, false>(results + c, in + c, pitch, band, fresh);
      }
    }
    PLAIT_ROLLED
    for (; c < width; ++c) {
      T total = fresh ? element(in + c) : results[c];
      PLAIT_ROLLED
      for (int64_t r = fresh ? 1 : 0; r < band; ++r) total = combine<kKind>(total, element(in + r * pitch + c));
      results[c] = total;
    }
  }
}

template <Reduce kKind, class T>
void arg_columns(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t width, int64_t place, bool fresh) {
  T* best = reinterpret_cast<T*>(out.values);
  const T* row = static_cast<const T*>(in);
  // The row that holds each column's best, or -1 for an earlier call's, in lanes as wide as the values'.
  hwy::MakeSigned<T> winners[kMostColumns];
  std::fill_n(winners, width, fresh ? 0 : -1);
  if (fresh) std::copy_n(row, width, best);
  for (int64_t r = fresh ? 1 : 0; r < rows; ++r) {
    const auto number = static_cast<hwy::MakeSigned<T>>(r);
    PLAIT_INDEPENDENT
    for (int64_t c = 0; c < width; ++c) {
      const T value = row[r * pitch + c];
      const T old = best[c];
      winners[c] = choose(beats<kKind>(value, old), number, winners[c]);
      best[c] = combine<kKind>(old, value);
    }
  }
  if (fresh) {
    for (int64_t c = 0; c < width; ++c) out.places[c] = place + winners[c];
  } else {
    for (int64_t c = 0; c < width; ++c) out.places[c] = choose(winners[c] >= 0, place + winners[c], out.places[c]);
  }
}

template <class In>
void total_columns(Folded out, const void* in, int64_t pitch, int64_t rows, int64_t width, int64_t, bool fresh) {
  static_assert(kMostFoldedRows * 255 <= std::numeric_limits<std::int16_t>::max());
  auto* results = reinterpret_cast<int64_t*>(out.values);
  const In* row = static_cast<const In*>(in);
  hwy::SignedFromSize<2 * sizeof(In)> partial[kMostColumns];
  std::fill_n(partial, width, 0);
  if (fresh) std::fill_n(results, width, 0);
  for (int64_t r = 0; r < rows; ++r, row += pitch)
    for (int64_t c = 0; c < width; ++c) partial[c] += row[c];
  for (int64_t c = 0; c < width; ++c) results[c] += partial[c];
}

template <Reduce kKind, class T>
void fold_merge(Folded out, Folded other, int64_t count) {
  T* results = reinterpret_cast<T*>(out.values);
  const T* values = reinterpret_cast<const T*>(other.values);
  PLAIT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) results[i] = combine<kKind>(results[i], values[i]);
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

// The table.

/// `In` has the bits of `T`. It is unsigned for sums and products, which then cannot overflow.
template <Reduce kKind, class T, class In = T>
void install_kernel(Folds& folds) {
  FoldKernel& kernel = folds[kKind][dtype_of<T>];
  kernel.accumulator = dtype_of<Read<T>>;
  if constexpr (std::is_same_v<T, bool>) {
    kernel.rows = truth_rows<kKind>;
  } else if constexpr (is_arg(kKind)) {
    kernel.rows = arg_rows<kKind, In>;
  } else {
    kernel.rows = fold_rows<kKind, In>;
  }
  if constexpr (is_arg(kKind)) {
    kernel.columns = arg_columns<kKind, In>;
    kernel.merge = arg_merge<kKind, In>;
  } else {
    kernel.columns = fold_columns<kKind, In>;
    kernel.merge = fold_merge<kKind, Read<In>>;
  }
}

template <class T, class In = T>
void install_extremes(Folds& folds) {
  install_kernel<Reduce::min, T, In>(folds);
  install_kernel<Reduce::max, T, In>(folds);
  if constexpr (!kHalf<T>) {
    install_kernel<Reduce::argmin, T, In>(folds);
    install_kernel<Reduce::argmax, T, In>(folds);
  }
}

template <class T, class In = T>
void install_wide(Folds& folds) {
  install_kernel<Reduce::sum, T, In>(folds);
  install_kernel<Reduce::prod, T, In>(folds);
  install_extremes<T>(folds);
}

template <class T, class In = T>
void install_narrow(Folds& folds) {
  if constexpr (kHalf<T>) {
    install_kernel<Reduce::sum, T>(folds);
  } else {
    FoldKernel& sum = folds[Reduce::sum][dtype_of<T>] = folds[Reduce::sum][int64];
    sum.rows = total_rows<In>;
    sum.columns = total_columns<In>;
  }
  install_extremes<T, In>(folds);
}

template <class T>
[[maybe_unused]] void install_float_sums(Folds& folds) {
  FoldKernel& kernel = folds.sum_of_squares[dtype_of<T>] = folds[Reduce::sum][dtype_of<T>];
  kernel.rows = fold_rows<Reduce::sum, Squared<T>>;
  kernel.columns = fold_columns<Reduce::sum, Squared<T>>;
}

Folds make_folds() {
  Folds folds{};
  install_wide<float>(folds);
  install_wide<double>(folds);
  install_wide<int64_t, std::uint64_t>(folds);
  install_wide<std::uint64_t>(folds);
  install_narrow<std::int32_t>(folds);
  install_kernel<Reduce::prod, std::int32_t, std::uint32_t>(folds);
  install_narrow<bool, uint8_t>(folds);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  install_narrow<uint8_t>(folds);
  install_narrow<std::int8_t>(folds);
  install_narrow<std::int16_t>(folds);
  install_narrow<Float16>(folds);
  install_narrow<BFloat16>(folds);
  install_float_sums<float>(folds);
  install_float_sums<double>(folds);
#endif
  return folds;
}

}  // namespace

void install_folds(Kernels& table) {
  static const Folds folds = make_folds();
  table.folds = &folds;
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
