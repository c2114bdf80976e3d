// The transcendental functions, within 4 units in the last place everywhere.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/float32-inl.hpp"
#include "backends/cpu/simd/sleef-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Op kOp>
struct Math {
  static constexpr int kArity = info(kOp).arity;
  static constexpr bool kCheap = false;

  template <class D, class V>
  static HWY_INLINE V apply(D d, V a, V b) {
    constexpr bool kSingle = std::is_same_v<hn::TFromD<D>, float>;
    if constexpr (kOp == Op::sigmoid) {
      // The exponential of minus the size cannot overflow, and keeps its precision as the result nears zero.
      const V one = hn::Set(d, 1);
      const V small = Math<Op::exp>::apply(d, hn::Or(a, hn::SignBit(d)), b);
      return hn::Div(hn::IfThenElse(hn::Lt(a, hn::Zero(d)), small, one), hn::Add(one, small));
    } else if constexpr (kSingle && kOp == Op::exp) {
      return single::exp(a);
    } else if constexpr (kSingle && kOp == Op::log) {
      return single::log(a);
    } else if constexpr (kSingle && kOp == Op::tanh) {
      return single::tanh(a);
    } else if constexpr (kSingle && kOp == Op::erf) {
      return single::erf(a);
    } else {
      return from_library<kOp>(d, a, b);
    }
  }
};

template <class T>
void install_type(Kernels& table) {
  using enum Op;
  install<Math, T, exp, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos, atan>(table);
  install<Math, T, sinh, cosh, tanh, sigmoid, erf, erfc, lgamma, fmod, pow, atan2>(table);
}

}  // namespace

void install_math(Kernels& table) {
  install_type<float>(table);
  install_type<double>(table);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
