// Maxima of 2x2 windows at stride 2, the usual pooling, which needs no staging. Included once for each SIMD target.
#if defined(PLAIT_CONVOLUTION_HALVING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CONVOLUTION_HALVING_INL
#undef PLAIT_CONVOLUTION_HALVING_INL
#else
#define PLAIT_CONVOLUTION_HALVING_INL
#endif

#include "backends/cpu/convolution/staging-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

/// Calls `f(d, input, output)` with the first places of each vector of windows in a plane. The vectors are the widest
/// that fit in a row, where the last may overlap the one before it.
template <int kLanes = kWidth, class F>
HWY_INLINE void for_each_halved(const Window& window, const F& f) {
  const int64_t height = window.rows.output;
  const int64_t width = window.columns.output;
  const int64_t pitch = window.columns.input;
  if constexpr (kLanes > 1) {
    if (width < kLanes) return for_each_halved<kLanes / 2>(window, f);
  }
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t next = 0; next < width; next += kLanes) {
      const int64_t j = std::min(next, width - kLanes);
      f(hn::CappedTag<float, kLanes>(), 2 * (i * pitch + j), i * width + j);
    }
  }
}

inline void halved_maxima(const Window& window, const float* x, float* y, std::int32_t* taps) {
  const int64_t pitch = window.columns.input;
  for_each_halved(window, [=](auto d, int64_t input, int64_t output) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> numbers;
    hn::Vec<decltype(d)> values[4];
    hn::LoadInterleaved2(d, x + input, values[0], values[1]);
    hn::LoadInterleaved2(d, x + input + pitch, values[2], values[3]);
    auto best = values[0];
    auto best_tap = hn::Zero(d);
    PLAIT_UNROLLED
    for (int t = 1; t < 4; ++t) {
      const auto wins = hn::Or(hn::Gt(values[t], best), hn::IsNaN(values[t]));
      best = hn::IfThenElse(wins, values[t], best);
      best_tap = hn::IfThenElse(wins, hn::BitCast(d, hn::Set(numbers, t)), best_tap);
    }
    hn::StoreU(best, d, y + output);
    if (taps != nullptr) hn::StoreU(hn::BitCast(numbers, best_tap), numbers, taps + output);
  });
}

inline void send_to_halved_taps(const Window& window, const float* y, const std::int32_t* taps, float* x) {
  const int64_t pitch = window.columns.input;
  for_each_halved(window, [=](auto d, int64_t input, int64_t output) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> numbers;
    const auto chosen = hn::LoadU(numbers, taps + output);
    // Overlapping windows add their shares to zero, and so turn a minus zero.
    const auto shares = hn::Add(hn::LoadU(d, y + output), hn::Zero(d));
    hn::Vec<decltype(d)> values[4];
    PLAIT_UNROLLED
    for (int t = 0; t < 4; ++t)
      values[t] = hn::IfThenElseZero(hn::RebindMask(d, hn::Eq(chosen, hn::Set(numbers, t))), shares);
    hn::StoreInterleaved2(values[0], values[1], d, x + input);
    hn::StoreInterleaved2(values[2], values[3], d, x + input + pitch);
  });
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
