// Rounds activations to 8 bits. Included once for each SIMD target.
#if defined(PLAIT_QUANTIZED_ROUNDING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_QUANTIZED_ROUNDING_INL
#undef PLAIT_QUANTIZED_ROUNDING_INL
#else
#define PLAIT_QUANTIZED_ROUNDING_INL
#endif

#include <cstring>

#include "backends/cpu/quantized/dots-inl.hpp"
#include "backends/cpu/quantized/kernels.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

#if PLAIT_HAS_BYTE_DOTS
HWY_BEFORE_NAMESPACE();
namespace plait::cpu::quantized::HWY_NAMESPACE {

/// Lane `i` is the greatest lane of `vectors[i]`, or their sum. That takes far fewer shuffles than folding each alone.
template <bool IsSum, int Count = kLanes>
HWY_INLINE Ints fold_each(const Ints* vectors) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    const Ints low = fold_each<IsSum, Count / 2>(vectors), high = fold_each<IsSum, Count / 2>(vectors + Count / 2);
    const Ints even = hn::ConcatEven(kInts, high, low), odd = hn::ConcatOdd(kInts, high, low);
    return IsSum ? hn::Add(even, odd) : hn::Max(even, odd);
  }
}

// Sizes are compared as integers, so a NaN or an infinity is the peak. The scale is then NaN, as is the row's result.
inline void round_steps(const float* x, std::int64_t count, const BlockTraits& format, int zero, Step* to,
                        std::int64_t stride) {
  constexpr int kVectors = kStepLength / kLanes;
  const hn::Rebind<std::int8_t, decltype(kInts)> bytes;
  const int groups = kStepLength / format.group;
  Ints peaks[kLanes], sums[2][kLanes];
  for (int i = static_cast<int>(std::min<std::int64_t>(count, kLanes)); i < kLanes; ++i)
    peaks[i] = sums[0][i] = sums[1][i] = hn::Zero(kInts);
  for (; count > 0; count -= kLanes, x += kLanes * kStepLength, to += kLanes * stride) {
    const int taken = static_cast<int>(std::min<std::int64_t>(count, kLanes));
    for (int i = 0; i < taken; ++i) {
      Ints greatest = hn::Zero(kInts);
      PLAIT_UNROLLED
      for (int v = 0; v < kVectors; ++v)
        greatest = hn::Max(greatest, hn::BitCast(kInts, hn::Abs(hn::LoadU(kFloats, x + i * kStepLength + v * kLanes))));
      peaks[i] = greatest;
    }
    const Floats peak = hn::BitCast(kFloats, fold_each<false>(peaks));
    const Floats scale = hn::MulAdd(peak, hn::Set(kFloats, 1.0F / 127), hn::Sub(peak, peak));
    HWY_ALIGN float scales[kLanes], inverses[kLanes], terms[kLanes];
    hn::Store(scale, kFloats, scales);
    hn::Store(hn::Div(hn::Set(kFloats, 1), hn::Max(scale, hn::Set(kFloats, 0x1p-126F))), kFloats, inverses);
    for (int i = 0; i < taken; ++i) {
      Ints halves[2] = {hn::Zero(kInts), hn::Zero(kInts)};
      PLAIT_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        const Ints codes = hn::NearestInt(
            hn::Mul(hn::LoadU(kFloats, x + i * kStepLength + v * kLanes), hn::Set(kFloats, inverses[i])));
        hn::StoreU(hn::DemoteTo(bytes, codes), bytes, to[i * stride].codes + v * kLanes);
        halves[2 * v / kVectors] = hn::Add(halves[2 * v / kVectors], codes);
      }
      to[i * stride].scale = scales[i];
      sums[0][i] = groups == 1 ? hn::Add(halves[0], halves[1]) : halves[0];
      sums[1][i] = halves[1];
    }
    for (int group = 0; group < groups; ++group) {
      const Ints sum = fold_each<true>(sums[group]);
      hn::Store(format.has_minimum ? hn::Mul(scale, hn::ConvertTo(kFloats, sum))
                                   : hn::BitCast(kFloats, hn::Mul(sum, hn::Set(kInts, -zero))),
                kFloats, terms);
      for (int i = 0; i < taken; ++i) std::memcpy(&to[i * stride].terms[group], terms + i, sizeof(float));
    }
  }
}

}  // namespace plait::cpu::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
