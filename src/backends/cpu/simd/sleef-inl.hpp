// The transcendental functions as SLEEF and the C library give them. Included once for each SIMD target.
#if defined(PLAIT_SIMD_SLEEF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_SLEEF_INL
#undef PLAIT_SIMD_SLEEF_INL
#else
#define PLAIT_SIMD_SLEEF_INL
#endif

#include <sleef.h>

#include <cmath>
#include <limits>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// The C library's answer, worked out in a wider type.
template <Op kOp, class T>
T from_libm(T first, T second) {
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  const Wide a = first;
  if constexpr (kOp == Op::sin) return std::sin(a);
  if constexpr (kOp == Op::cos) return std::cos(a);
  if constexpr (kOp == Op::tan) return std::tan(a);
  if constexpr (kOp == Op::asin) return std::asin(a);
  if constexpr (kOp == Op::acos) return std::acos(a);
  if constexpr (kOp == Op::atan) return std::atan(a);
  if constexpr (kOp == Op::sinh) return std::sinh(a);
  if constexpr (kOp == Op::cosh) return std::cosh(a);
  if constexpr (kOp == Op::erf) return std::erf(a);
  if constexpr (kOp == Op::erfc) return std::erfc(a);
  if constexpr (kOp == Op::fmod) return std::fmod(first, second);
  if constexpr (kOp == Op::pow) return std::pow(a, Wide{second});
  if constexpr (kOp == Op::atan2) return std::atan2(a, Wide{second});
  if constexpr (kOp == Op::lgamma) {
    int sign = 0;  // std::lgamma would write it to a global, from many threads
    return lgammal_r(a, &sign);
  }
}

/// Replaces those lanes of `result` that are not `trusted` with the C library's answer.
template <Op kOp, class D, class V>
HWY_NOINLINE V mend(D d, V result, hn::Mask<D> trusted, V a, V b) {
  using T = hn::TFromD<D>;
  T keep[kLanes<T>];
  T lanes[kLanes<T>];
  T first[kLanes<T>];
  T second[kLanes<T>];
  hn::StoreU(hn::IfThenElseZero(trusted, hn::Set(d, 1)), d, keep);
  hn::StoreU(result, d, lanes);
  hn::StoreU(a, d, first);
  hn::StoreU(b, d, second);
  for (size_t i = 0; i < kLanes<T>; ++i)
    if (keep[i] == 0) lanes[i] = from_libm<kOp>(first[i], second[i]);
  return hn::LoadU(d, lanes);
}

// In SLEEF 3 the `finz` and `cinz` functions (with and without fused multiply-add) are the deterministic ones. The
// others choose a method by looking at every lane, which would let an element's neighbours change its last bit. SLEEF 4
// has only deterministic ones, with neither prefix, and none for SSE4.
#if SLEEF_VERSION_MAJOR < 4
#define PLAIT_SLEEF_PREFIX(kind) "Sleef_" kind "_"
#else
#define PLAIT_SLEEF_PREFIX(kind) "Sleef_"
#endif

#undef PLAIT_SLEEF
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define PLAIT_SLEEF(name, bound) PLAIT_SLEEF_PAIR(name, "finz", "f16_", "d8_", #bound "avx512f")
#elif HWY_TARGET == HWY_AVX2
#define PLAIT_SLEEF(name, bound) PLAIT_SLEEF_PAIR(name, "finz", "f8_", "d4_", #bound "avx2")
#elif HWY_TARGET == HWY_SSE4 && SLEEF_VERSION_MAJOR < 4
#define PLAIT_SLEEF(name, bound) PLAIT_SLEEF_PAIR(name, "cinz", "f4_", "d2_", #bound "sse4")
#elif PLAIT_NEON
#define PLAIT_SLEEF(name, bound) PLAIT_SLEEF_PAIR(name, "finz", "f4_", "d2_", #bound "advsimd")
#endif

#ifdef PLAIT_SLEEF

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Doubles = hn::Vec<hn::ScalableTag<double>>;
using RawFloats = decltype(Floats::raw);
using RawDoubles = decltype(Doubles::raw);

#if defined(__clang__) && PLAIT_AVX2_OR_BETTER
// Clang passes wide vectors in memory unless the whole file is compiled for them, whatever a function's own target.
// SLEEF expects them in registers, so they are put there by hand. Both return theirs in a register.
template <class Raw, class Function>
[[gnu::naked, gnu::noinline]] Raw call_in_registers(Function*, const Raw*, const Raw*) {
#if HWY_TARGET == HWY_AVX2
  asm("vmovups (%rsi), %ymm0; vmovups (%rdx), %ymm1; jmp *%rdi");
#else
  asm("vmovups (%rsi), %zmm0; vmovups (%rdx), %zmm1; jmp *%rdi");
#endif
}
#endif

template <class V, class Result, class... Parameters>
HWY_INLINE V call_sleef(Result (*function)(Parameters...), V a, [[maybe_unused]] V b) {
#if defined(__clang__) && PLAIT_AVX2_OR_BETTER
  return V{call_in_registers(function, &a.raw, &b.raw)};
#else
  if constexpr (sizeof...(Parameters) == 1) return V{function(a.raw)};
  if constexpr (sizeof...(Parameters) == 2) return V{function(a.raw, b.raw)};
#endif
}

template <Op kOp>
struct Sleef;

// They are declared here because sleef.h declares only those that the compiler's own flags allow, and under other names
// because its versions differ on the types.
#define PLAIT_SLEEF_PAIR(name, kind, floats, doubles, suffix)                                                     \
  RawFloats name##_floats(PLAIT_SLEEF_OPERANDS(RawFloats)) asm(PLAIT_SLEEF_PREFIX(kind) #name floats suffix);     \
  RawDoubles name##_doubles(PLAIT_SLEEF_OPERANDS(RawDoubles)) asm(PLAIT_SLEEF_PREFIX(kind) #name doubles suffix); \
  template <>                                                                                                     \
  struct Sleef<Op::name> {                                                                                        \
    static Floats call(Floats a, Floats b) { return call_sleef(name##_floats, a, b); }                            \
    static Doubles call(Doubles a, Doubles b) { return call_sleef(name##_doubles, a, b); }                        \
  };

#undef PLAIT_SLEEF_OPERANDS
#define PLAIT_SLEEF_OPERANDS(Raw) Raw
// The suffix is the bound on the error, in tenths of a unit in the last place.
PLAIT_SLEEF(sin, u35)
PLAIT_SLEEF(cos, u35)
PLAIT_SLEEF(tan, u35)
PLAIT_SLEEF(asin, u35)
PLAIT_SLEEF(acos, u35)
PLAIT_SLEEF(atan, u35)
PLAIT_SLEEF(sinh, u35)
PLAIT_SLEEF(cosh, u35)
PLAIT_SLEEF(erf, u10)
PLAIT_SLEEF(erfc, u15)
PLAIT_SLEEF(lgamma, u10)

#undef PLAIT_SLEEF_OPERANDS
#define PLAIT_SLEEF_OPERANDS(Raw) Raw, Raw
PLAIT_SLEEF(fmod, )
PLAIT_SLEEF(pow, u10)
PLAIT_SLEEF(atan2, u35)

/// The lanes in which SLEEF's `result` keeps its bound.
template <Op kOp, class D, class V>
HWY_INLINE hn::Mask<D> trusted(D d, V result, V a, V b) {
  constexpr bool kSingle = std::is_same_v<hn::TFromD<D>, float>;
  const V huge = hn::Set(d, kSingle ? 1e30 : 1e290);
  const V tiny = hn::Set(d, kSingle ? 1e-30 : 1e-290);
  switch (kOp) {
    // These overflow a little before their answers do.
    case Op::sinh:
    case Op::cosh:
    case Op::pow: return hn::Not(hn::Gt(hn::Abs(result), huge));
    case Op::fmod: return hn::And(hn::Le(hn::Abs(hn::Div(a, b)), huge), hn::Le(hn::Abs(b), huge));
    // Below zero the bound is only on the absolute error.
    case Op::lgamma: return hn::And(hn::Ge(a, tiny), hn::Le(a, huge));
    default: return hn::FirstN(d, kLanes<hn::TFromD<D>>);
  }
}

template <Op kOp, class D, class V>
HWY_INLINE V from_library(D d, V a, V b) {
  const V result = Sleef<kOp>::call(a, b);
  const auto good = trusted<kOp>(d, result, a, b);
  return HWY_LIKELY(hn::AllTrue(d, good)) ? result : mend<kOp>(d, result, good, a, b);
}

#else

template <Op kOp, class D, class V>
HWY_INLINE V from_library(D d, V a, V b) {
  return mend<kOp>(d, a, hn::FirstN(d, 0), a, b);
}

#endif

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
