// Dot products of four bytes in each 32-bit lane, which Highway 1.0.3 lacks. Included once for each SIMD target.
#if defined(PLAIT_QUANTIZED_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_QUANTIZED_DOTS_INL
#undef PLAIT_QUANTIZED_DOTS_INL
#else
#define PLAIT_QUANTIZED_DOTS_INL
#endif

#include <algorithm>

#include <hwy/highway.h>

#define PLAIT_HAS_BYTE_DOTS \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON))

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::quantized::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;
using Floats = hn::Vec<hn::ScalableTag<float>>;
inline constexpr hn::ScalableTag<std::int32_t> kInts;
inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr int kLanes = hn::MaxLanes(kFloats);

// Each of these has `add<Bits>(sums, codes, x)`, for signed activations `x` and codes of `Bits` bits. Those of 8 bits
// are signed if `kTakesSigned`. If it `kWidens`, `run(bits)` such sums may be taken before `widen` makes them 32 bits
// wide. The instructions that a target does not imply are written as assembly, and chosen by the processor's flags.

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

struct Vnni {
  static constexpr bool kTakesSigned = false, kWidens = false;

  template <int Bits>
  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints x) {
    auto raw = sums.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(codes.raw), "v"(x.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(codes.raw), "x"(x.raw));
#endif
    return {raw};
  }
};

#endif
#if HWY_TARGET == HWY_AVX2

/// vpmaddubsw saturates, but a pair of products of at most 128 and 127 stays below its limit.
struct Pairwise {
  static constexpr bool kTakesSigned = true, kWidens = true;
  static constexpr int run(int bits) { return 256 >> std::clamp(bits + 1, 5, 8); }

  template <int Bits>
  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints x) {
    if constexpr (Bits == 8)
      return {_mm256_maddubs_epi16(_mm256_abs_epi8(codes.raw), _mm256_sign_epi8(x.raw, codes.raw))};
    auto raw = _mm256_add_epi16(sums.raw, _mm256_maddubs_epi16(codes.raw, x.raw));
    asm("" : "+x"(raw));  // or GCC would put off the additions, and spill their terms
    return {raw};
  }
  static HWY_INLINE Ints widen(Ints sums, Ints pairs) {
    auto raw = _mm256_add_epi32(sums.raw, _mm256_madd_epi16(pairs.raw, _mm256_set1_epi16(1)));
    asm("" : "+x"(raw));
    return {raw};
  }
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON

struct DotProduct {
  static constexpr bool kTakesSigned = true, kWidens = false;

  template <int Bits>
  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints x) {
#ifdef __ARM_FEATURE_DOTPROD
    return Ints(vdotq_s32(sums.raw, vreinterpretq_s8_s32(codes.raw), vreinterpretq_s8_s32(x.raw)));
#else
    auto raw = sums.raw;
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(raw) : "w"(codes.raw), "w"(x.raw));
    return Ints(raw);
#endif
  }
};

struct Pairwise {
  static constexpr bool kTakesSigned = true, kWidens = false;

  template <int Bits>
  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints x) {
    const int8x16_t a = vreinterpretq_s8_s32(codes.raw), b = vreinterpretq_s8_s32(x.raw);
    return Ints(vpadalq_s16(sums.raw, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b))));
  }
};

#endif

}  // namespace plait::cpu::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
