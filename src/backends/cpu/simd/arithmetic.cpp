// The floating operations whose results IEEE 754 fixes exactly.

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Op kOp>
struct Arithmetic {
  static constexpr int kArity = info(kOp).arity;
  static constexpr bool kCheap = true;

  template <class D, class V>
  static HWY_INLINE V apply(D d, V a, [[maybe_unused]] V b) {
    if constexpr (kOp == Op::neg) return hn::Xor(a, hn::SignBit(d));
    if constexpr (kOp == Op::abs) return hn::AndNot(hn::SignBit(d), a);
    if constexpr (kOp == Op::add) return hn::Add(a, b);
    if constexpr (kOp == Op::sub) return hn::Sub(a, b);
    if constexpr (kOp == Op::mul) return hn::Mul(a, b);
    if constexpr (kOp == Op::div) return hn::Div(a, b);
    if constexpr (kOp == Op::minimum) return extreme<false>(a, b);
    if constexpr (kOp == Op::maximum) return extreme<true>(a, b);
  }
};

// Highway's emulation of these loses the sign of zero, and compilers find the instructions by themselves.
template <Op kOp>
struct Standard {
  static constexpr int kArity = 1;

  template <class T>
  static HWY_INLINE T apply(T a, T) {
    if constexpr (kOp == Op::sqrt) return std::sqrt(a);
    if constexpr (kOp == Op::floor) return std::floor(a);
    if constexpr (kOp == Op::ceil) return std::ceil(a);
    if constexpr (kOp == Op::round) return std::nearbyint(a);
    if constexpr (kOp == Op::trunc) return std::trunc(a);
  }
};

/// Both kinds of half have their sign in the same bit.
template <Op kOp>
struct HalfSign {
  static constexpr int kArity = 1;
  static constexpr bool kCheap = true;

  template <class D, class V>
  static HWY_INLINE V apply(D d, V a, V) {
    return kOp == Op::neg ? hn::Xor(a, hn::Set(d, 0x8000)) : hn::And(a, hn::Set(d, 0x7fff));
  }
};

template <class T>
void install_type(Kernels& table) {
  using enum Op;
  install<Arithmetic, T, neg, abs, add, sub, mul, div, minimum, maximum>(table);
  install<Standard, T, sqrt, floor, ceil, round, trunc>(table);
}

}  // namespace

void install_arithmetic(Kernels& table) {
  install_type<float>(table);
  install_type<double>(table);
  for (const DType half : {float16, bfloat16}) {
    table.narrow[Op::neg][half][Splat::none] = vector_loop<HalfSign<Op::neg>, std::uint16_t, Splat::none>;
    table.narrow[Op::abs][half][Splat::none] = vector_loop<HalfSign<Op::abs>, std::uint16_t, Splat::none>;
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
