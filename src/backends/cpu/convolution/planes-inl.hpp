// Windows over a single plane. Included once for each SIMD target.
#if defined(PLAIT_CONVOLUTION_PLANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CONVOLUTION_PLANES_INL
#undef PLAIT_CONVOLUTION_PLANES_INL
#else
#define PLAIT_CONVOLUTION_PLANES_INL
#endif

#include <limits>

#include "backends/cpu/convolution/staging-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

/// Rows of outputs that are computed together, to hide the latency of each.
constexpr int kBand = 4;

/// The outputs as rows. A single one, as in one dimension, is folded so that it fills bands.
struct Grid {
  explicit Grid(const Phases& phases) : height(phases.rows.output), width(phases.columns.output), pitch(phases.pitch) {
    if (height > 1) return;
    height = divide_up(width, kWidth);
    width = pitch = kWidth;
  }

  int64_t height, width, pitch;
};

/// Calls `f(rows, column)` for a vector of each of kBand rows, of which the last may repeat. Columns go backwards, so
/// that what overruns a row is replaced later.
template <class F>
HWY_INLINE void for_each_band(Grid grid, const F& f) {
  const int64_t height = grid.height;
  const int64_t last = (grid.width - 1) / kWidth * kWidth;
  for (int64_t first = 0; first < height; first += kBand) {
    int64_t rows[kBand];
    PLAIT_UNROLLED
    for (int r = 0; r < kBand; ++r) rows[r] = std::min(first + r, height - 1);
    for (int64_t column = last; column >= 0; column -= kWidth) f(rows, column);
  }
}

inline void filter(const Phases& phases, const float* staged, const float* weights, float bias, float* y) {
  const Floats d;
  const Grid grid(phases);
  const int64_t width = grid.width;
  const int64_t pitch = grid.pitch;
  const std::span<const int64_t> taps = phases.taps;
  const float* const end = y + phases.rows.output * phases.columns.output;
  for_each_band(grid, [&](const int64_t* rows, int64_t column) HWY_ATTR {
    Vector sums[kBand];
    PLAIT_UNROLLED
    for (int r = 0; r < kBand; ++r) sums[r] = hn::Zero(d);
    for (std::size_t t = 0; t < taps.size(); ++t) {
      const Vector weight = hn::Set(d, weights[t]);
      const float* const from = staged + column + taps[t];
      PLAIT_UNROLLED
      for (int r = 0; r < kBand; ++r) sums[r] = hn::MulAdd(hn::LoadU(d, from + rows[r] * pitch), weight, sums[r]);
    }
    PLAIT_UNROLLED
    for (int r = 0; r < kBand; ++r)
      store_some(hn::Add(sums[r], hn::Set(d, bias)), d, y + rows[r] * width + column, end);
  });
}

template <bool kFindsTaps>
HWY_INLINE bool find_maxima(const Phases& phases, const float* staged, float* y, std::int32_t* chosen) {
  const Floats d;
  const hn::RebindToSigned<Floats> numbers;
  const Grid grid(phases);
  const int64_t width = grid.width;
  const int64_t pitch = grid.pitch;
  const int64_t outputs = phases.rows.output * phases.columns.output;
  const std::span<const int64_t> taps = phases.taps;
  Vector signs = hn::Zero(d);
  for_each_band(grid, [&](const int64_t* rows, int64_t column) HWY_ATTR {
    Vector best[kBand];
    // The bits of integers, which a mask of floats selects fastest as floats.
    Vector best_tap[kBand];
    PLAIT_UNROLLED
    for (int r = 0; r < kBand; ++r) {
      best[r] = hn::Set(d, -std::numeric_limits<float>::infinity());
      best_tap[r] = hn::BitCast(d, hn::Set(numbers, -1));
    }
    for (std::size_t t = 0; t < taps.size(); ++t) {
      const Vector tap = hn::BitCast(d, hn::Set(numbers, static_cast<std::int32_t>(t)));
      const float* const from = staged + column + taps[t];
      PLAIT_UNROLLED
      for (int r = 0; r < kBand; ++r) {
        const Vector value = hn::LoadU(d, from + rows[r] * pitch);
        const auto wins = hn::Or(hn::Gt(value, best[r]), hn::IsNaN(value));
        best[r] = hn::IfThenElse(wins, value, best[r]);
        if constexpr (kFindsTaps) best_tap[r] = hn::IfThenElse(wins, tap, best_tap[r]);
      }
    }
    PLAIT_UNROLLED
    for (int r = 0; r < kBand; ++r) {
      const int64_t place = rows[r] * width + column;
      store_some(best[r], d, y + place, y + outputs);
      if constexpr (kFindsTaps) {
        store_some(hn::BitCast(numbers, best_tap[r]), numbers, chosen + place, chosen + outputs);
        signs = hn::Or(signs, hn::IfThenElseZero(first_lanes(width - column), best_tap[r]));
      }
    }
  });
  return hn::AllFalse(numbers, hn::Lt(hn::BitCast(numbers, signs), hn::Zero(numbers)));
}

inline bool maxima(const Phases& phases, const float* staged, float* y, std::int32_t* taps) {
  return taps != nullptr ? find_maxima<true>(phases, staged, y, taps) : find_maxima<false>(phases, staged, y, taps);
}

inline void filter_transposed(const Phases& phases, const float* y, const float* end, const float* weights,
                              float* staged) {
  const Floats d;
  const int64_t height = phases.rows.output;
  const int64_t width = phases.columns.output;
  const int64_t pitch = phases.pitch;
  const int64_t last = (width - 1) / kWidth * kWidth;
  const auto is_inside = first_lanes(width - last);
  for (std::size_t t = 0; t < phases.taps.size(); ++t) {
    const Vector weight = hn::Set(d, weights[t]);
    float* to = staged + phases.taps[t];
    for (const float* from = y; from < y + height * width; from += width, to += pitch) {
      for (int64_t j = 0; j < last; j += kWidth)
        hn::StoreU(hn::MulAdd(hn::LoadU(d, from + j), weight, hn::LoadU(d, to + j)), d, to + j);
      const Vector sums = hn::LoadU(d, to + last);
      const Vector rest = load_some(from + last, 1, width - last, end);
      hn::StoreU(hn::IfThenElse(is_inside, hn::MulAdd(rest, weight, sums), sums), d, to + last);
    }
  }
}

inline void correlate_plane(const Phases& phases, const float* staged, const float* y, const float* end,
                            float* weights) {
  // These share the loads of y, and hide each other's latency.
  constexpr int kTaps = 3;
  const Floats d;
  const int64_t height = phases.rows.output;
  const int64_t width = phases.columns.output;
  const int64_t count = std::ssize(phases.taps);
  const int64_t last = (width - 1) / kWidth * kWidth;
  const auto is_inside = first_lanes(width - last);
  for (int64_t first = 0; first < count; first += kTaps) {
    int64_t taps[kTaps];
    Vector totals[kTaps];
    PLAIT_UNROLLED
    for (int t = 0; t < kTaps; ++t) {
      taps[t] = phases.taps[std::min(first + t, count - 1)];
      totals[t] = hn::Zero(d);
    }
    const float* x = staged;
    // Each row has a sum of its own, so that rows overlap in time.
    for (const float* row = y; row < y + height * width; row += width, x += phases.pitch) {
      const Vector rest = load_some(row + last, 1, width - last, end);
      Vector sums[kTaps];
      PLAIT_UNROLLED
      for (int t = 0; t < kTaps; ++t)
        sums[t] = hn::IfThenElseZero(is_inside, hn::Mul(rest, hn::LoadU(d, x + taps[t] + last)));
      for (int64_t j = 0; j < last; j += kWidth) {
        PLAIT_UNROLLED
        for (int t = 0; t < kTaps; ++t)
          sums[t] = hn::MulAdd(hn::LoadU(d, row + j), hn::LoadU(d, x + taps[t] + j), sums[t]);
      }
      PLAIT_UNROLLED
      for (int t = 0; t < kTaps; ++t) totals[t] = hn::Add(totals[t], sums[t]);
    }
    PLAIT_UNROLLED
    for (int t = 0; t < kTaps; ++t)
      if (first + t < count) weights[first + t] += hn::GetLane(hn::SumOfLanes(d, totals[t]));
  }
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
