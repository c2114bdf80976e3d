// plait's own float32 functions: those that networks spend their time in. Included once for each SIMD target.
#if defined(PLAIT_SIMD_FLOAT32_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_FLOAT32_INL
#undef PLAIT_SIMD_FLOAT32_INL
#else
#define PLAIT_SIMD_FLOAT32_INL
#endif

#include <limits>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

// The coefficients are weighted minimax fits, each rounded to float32 before those of higher degree were refitted.
namespace single {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
using IntD = hn::RebindToSigned<D>;
using IntV = hn::Vec<IntD>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLog2E = 1.44269504F;
// The high part is short enough for its multiples by an exponent to be exact.
constexpr float kLn2High = 0x1.62e4p-1F;
constexpr float kLn2Low = 0x1.7f7d1cp-20F;
// Adding this rounds to a whole number `n`, and leaves the exponent field of 2^n in the low bits.
constexpr float kRounder = 0x1.8p23F + 127;

HWY_INLINE V all(float value) { return hn::Set(D(), value); }
HWY_INLINE IntV bits_of(V x) { return hn::BitCast(IntD(), x); }
HWY_INLINE V from_bits(IntV bits) { return hn::BitCast(D(), bits); }
HWY_INLINE V sign_of(V x) { return hn::And(x, hn::SignBit(D())); }
HWY_INLINE V size_of(V x) { return hn::AndNot(hn::SignBit(D()), x); }
/// Keeps a NaN, which Min does on some targets only.
HWY_INLINE V at_most(V x, float most) { return hn::IfThenElse(hn::Gt(x, all(most)), all(most), x); }

/// Coefficients rise in degree.
template <class... Rest>
HWY_INLINE V polynomial([[maybe_unused]] V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

/// e^x as 2^n * (1 + fraction).
struct Exponential {
  HWY_INLINE explicit Exponential(V x) : rounded(hn::MulAdd(x, all(kLog2E), all(kRounder))) {
    const V n = hn::Sub(rounded, all(kRounder));
    const V r = hn::NegMulAdd(n, all(kLn2Low), hn::NegMulAdd(n, all(kLn2High), x));
    const V higher = polynomial(r, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366273F, 0.0013870709F);
    fraction = hn::MulAdd(hn::Mul(r, r), higher, r);
  }
  /// 2^n, if that is a normal number.
  HWY_INLINE V scale() const { return from_bits(hn::ShiftLeft<23>(bits_of(rounded))); }

  V rounded;
  V fraction;
};

/// Where the result is a normal number, this gives the same bits as the quick way in `exp`.
HWY_INLINE V exp_anywhere(V x) {
  const auto vanishes = hn::Lt(x, all(-104));
  const Exponential e(hn::IfThenZeroElse(vanishes, at_most(x, 89)));
  // 2^n may be out of range where its two halves are not.
  const IntV twice_biased = hn::Sub(bits_of(e.rounded), hn::Sub(bits_of(all(kRounder)), hn::Set(IntD(), 2 * 127)));
  const IntV half = hn::ShiftRight<1>(twice_biased);
  const V first = from_bits(hn::ShiftLeft<23>(half));
  const V second = from_bits(hn::ShiftLeft<23>(hn::Sub(twice_biased, half)));
  return hn::IfThenZeroElse(vanishes, hn::Mul(hn::MulAdd(e.fraction, first, first), second));
}

HWY_INLINE V exp(V x) {
  if (HWY_UNLIKELY(!hn::AllTrue(D(), hn::Le(size_of(x), all(64))))) return exp_anywhere(x);
  const Exponential e(x);
  return hn::MulAdd(e.fraction, e.scale(), e.scale());
}

/// (e^2x - 1) / (e^2x + 1), with a numerator that does not cancel near zero.
HWY_INLINE V tanh(V x) {
  const V size = at_most(size_of(x), 10);
  const Exponential e(hn::Add(size, size));
  const V numerator = hn::MulAdd(e.fraction, e.scale(), hn::Sub(e.scale(), all(1)));
  return hn::Or(hn::Div(numerator, hn::Add(numerator, all(2))), sign_of(x));
}

HWY_INLINE V erf(V x) {
  const V size = at_most(size_of(x), 4);
  const V near = polynomial(hn::Mul(size, size), 0.12837912F, -0.37612322F, 0.112801455F, -0.026710276F, 0.004916276F,
                            -0.00056259235F);
  const Exponential e(polynomial(hn::Sub(size, all(1)), -1.8496056F, -2.63896F, -0.8432181F, -0.04104715F, 0.009046319F,
                                 -0.0011569681F));  // of erfc
  const V far = hn::Sub(all(1), hn::MulAdd(e.fraction, e.scale(), e.scale()));
  return hn::Or(hn::IfThenElse(hn::Lt(size, all(1)), hn::MulAdd(size, near, size), far), sign_of(x));
}

/// log(x * 2^shift), for a positive normal `x`.
HWY_INLINE V log_normal(V x, IntV shift) {
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const IntV exponent = hn::ShiftRight<23>(hn::Sub(bits_of(x), bits_of(all(0.70710678F))));
  const V f = hn::Sub(from_bits(hn::Sub(bits_of(x), hn::ShiftLeft<23>(exponent))), all(1));
  const V n = hn::ConvertTo(D(), hn::Add(exponent, shift));
  const V higher = polynomial(f, -0.4999999F, 0.33333945F, -0.25001773F, 0.19962235F, -0.16570395F, 0.149165F,
                              -0.14307174F, 0.08737681F);
  return hn::MulAdd(n, all(0.69314718F), hn::MulAdd(hn::Mul(f, f), higher, f));
}

HWY_INLINE V log(V x) {
  const auto normal = hn::Ge(x, all(std::numeric_limits<float>::min()));
  const auto finite = hn::Lt(x, all(kInfinity));
  if (HWY_LIKELY(hn::AllTrue(D(), hn::And(normal, finite)))) return log_normal(x, hn::Zero(IntD()));
  const IntV shift = hn::IfThenZeroElse(hn::RebindMask(IntD(), normal), hn::Set(IntD(), -23));
  V result = log_normal(hn::IfThenElse(normal, x, hn::Mul(x, all(0x1p23F))), shift);
  result = hn::IfThenElse(hn::Eq(x, all(0)), all(-kInfinity), result);
  result = hn::IfThenElse(hn::Lt(x, all(0)), all(std::numeric_limits<float>::quiet_NaN()), result);
  return hn::IfThenElse(finite, result, x);
}

}  // namespace single

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
