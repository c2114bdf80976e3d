// Loops over a row of float32, of any length. Included once for each SIMD target.
#if defined(PLAIT_NORMALIZE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_NORMALIZE_ROWS_INL
#undef PLAIT_NORMALIZE_ROWS_INL
#else
#define PLAIT_NORMALIZE_ROWS_INL
#endif

#include <algorithm>
#include <cstdint>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

inline constexpr int64_t kStep = kLanes<float>;

/// Calls `f(d, i)` for vectors that cover `count` elements. The last may overlap the one before it, so `f` must not
/// read what it writes.
template <class F>
HWY_INLINE void cover(int64_t count, const F& f) {
  if (count < kStep) {
    PLAIT_ROLLED
    for (int64_t i = 0; i < count; ++i) f(hn::CappedTag<float, 1>(), i);
    return;
  }
  for (int64_t i = 0; i < count - kStep; i += kStep) f(hn::ScalableTag<float>(), i);
  f(hn::ScalableTag<float>(), count - kStep);
}

template <class T>
struct Pair {
  T first, second;
};
template <class T>
Pair(T, T) -> Pair<T>;

/// The sums of the Pair of vectors `terms(d, i)` over `count` elements. No lane adds more than 16 in float32.
template <class F>
HWY_INLINE Pair<double> sum_pairs(int64_t count, const F& terms) {
  Pair<double> totals{0, 0};
  if (count < kStep) {
    PLAIT_ROLLED
    for (int64_t i = 0; i < count; ++i) {
      const auto [first, second] = terms(hn::CappedTag<float, 1>(), i);
      totals = {totals.first + hn::GetLane(first), totals.second + hn::GetLane(second)};
    }
    return totals;
  }
  const hn::ScalableTag<float> d;
  using Sums = Pair<hn::Vec<decltype(d)>>;
  const auto add = [](Sums a, Sums b) HWY_ATTR { return Sums{hn::Add(a.first, b.first), hn::Add(a.second, b.second)}; };
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(i + 32 * kStep, count);
    Sums even{hn::Zero(d), hn::Zero(d)}, odd = even;
    for (; i + 2 * kStep <= end; i += 2 * kStep) {
      even = add(even, terms(d, i));
      odd = add(odd, terms(d, i + kStep));
    }
    if (i + kStep <= end) {
      even = add(even, terms(d, i));
      i += kStep;
    }
    if (i < end) {
      const auto counted = hn::FirstN(d, kStep - (end - i));
      const Sums last = terms(d, end - kStep);
      odd = add(odd, {hn::IfThenZeroElse(counted, last.first), hn::IfThenZeroElse(counted, last.second)});
      i = end;
    }
    const Sums both = add(even, odd);
    totals.first += hn::GetLane(hn::SumOfLanes(d, both.first));
    totals.second += hn::GetLane(hn::SumOfLanes(d, both.second));
  }
  return totals;
}

template <class F>
HWY_INLINE double sum_of(int64_t count, const F& term) {
  return sum_pairs(count, [&](auto d, int64_t i) HWY_ATTR { return Pair{term(d, i), hn::Zero(d)}; }).first;
}

/// Short rows go through each pass together, so that one's sums are under way while another's are waited for.
inline constexpr int64_t kMostRows = 64;
inline int64_t rows_at_once(int64_t length) { return std::clamp<int64_t>(1024 / length, 1, kMostRows); }

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
