// The loops that fold down columns, and merge results. Part of folds.cpp, included once for each SIMD target.
#if defined(PLAIT_SIMD_FOLD_COLUMNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_FOLD_COLUMNS_INL
#undef PLAIT_SIMD_FOLD_COLUMNS_INL
#else
#define PLAIT_SIMD_FOLD_COLUMNS_INL
#endif

#include <algorithm>
#include <limits>

#include "backends/cpu/simd/fold_elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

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

/// Sums narrow integers into int64.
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

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
