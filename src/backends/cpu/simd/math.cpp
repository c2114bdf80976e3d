// The transcendental functions, within 4 units in the last place everywhere.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/elementary-inl.hpp"
#include "backends/cpu/simd/sleef-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Op kOp>
struct Library {
  static constexpr int kArity = info(kOp).arity;
  static constexpr bool kInterleaves = false;

  template <class T, size_t... K>
  static HWY_INLINE Bundle<T, K...> apply(Bundle<T, K...> a, Bundle<T, K...> b) {
    return Bundle<T, K...>(from_library<kOp>(hn::ScalableTag<T>(), a.v[K], b.v[K])...);
  }
};

template <Op kOp>
struct Own {
  static constexpr int kArity = info(kOp).arity;
  static constexpr bool kInterleaves = kOp != Op::fmod;

  template <class B>
  static HWY_INLINE B apply(B a, [[maybe_unused]] B b) {
    if constexpr (kOp == Op::exp) return elementary::exp(a);
    if constexpr (kOp == Op::exp2) return elementary::exp2(a);
    if constexpr (kOp == Op::expm1) return elementary::expm1(a);
    if constexpr (kOp == Op::log || kOp == Op::log2 || kOp == Op::log10) return elementary::log<kOp>(a);
    if constexpr (kOp == Op::log1p) return elementary::log1p(a);
    if constexpr (kOp == Op::tanh) return elementary::tanh(a);
    if constexpr (kOp == Op::sigmoid) return elementary::sigmoid(a);
    if constexpr (kOp == Op::erf) return elementary::erf(a);
    if constexpr (kOp == Op::erfc) return elementary::erfc(a);
    if constexpr (kOp == Op::normal_cdf && elementary::kSingle<B> && HWY_NATIVE_FMA) {
      return elementary::single_normal_cdf(a);
    } else if constexpr (kOp == Op::normal_cdf) {
      return elementary::normal_cdf_by<std::conditional_t<HWY_NATIVE_FMA, Own<Op::erfc>, Library<Op::erfc>>>(a);
    }
    if constexpr (kOp == Op::fmod) {
      const B quotient = size_of(a / b);
      // An infinite `b` makes this NaN.
      if (HWY_LIKELY(all_below(mul_add(b, 0, quotient), elementary::kAllWhole<B>)))
        return elementary::fmod(a, b, quotient);
      return Library<kOp>::apply(a, b);
    }
  }
};

template <class T>
void install_type(Kernels& table) {
  using enum Op;
  install<Own, T, exp, exp2, expm1, log, log2, log10, log1p, tanh, sigmoid, normal_cdf>(table);
  install<Library, T, sin, cos, tan, asin, acos, atan, sinh, cosh, lgamma, pow, atan2>(table);
#if HWY_NATIVE_FMA
  install<Own, T, erf, erfc, fmod>(table);
#else
  install<Library, T, erf, erfc, fmod>(table);
#endif
}

}  // namespace

void install_math(Kernels& table) {
  install_type<float>(table);
  install_type<double>(table);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
