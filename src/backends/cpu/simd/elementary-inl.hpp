// plait's own functions of Bundles: those that programs spend their time in. Included once for each SIMD target.
//
// Wherever one takes a quicker way because of what all its lanes hold, that way gives the same bits as the other.
#if defined(PLAIT_SIMD_ELEMENTARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_ELEMENTARY_INL
#undef PLAIT_SIMD_ELEMENTARY_INL
#else
#define PLAIT_SIMD_ELEMENTARY_INL
#endif

#include <limits>
#include <numbers>

#include "backends/cpu/simd/bundle-inl.hpp"

HWY_BEFORE_NAMESPACE();
// The coefficients are weighted minimax fits, each rounded before those of higher degree were refitted.
namespace plait::cpu::HWY_NAMESPACE::elementary {

template <class B>
using Limits = std::numeric_limits<typename B::T>;
template <class B>
constexpr bool kSingle = std::is_same_v<typename B::T, float>;
template <class B>
constexpr int kFractionBits = Limits<B>::digits - 1;
/// The least number whose last place is 1.
template <class B>
constexpr auto kAllWhole = 1 / Limits<B>::epsilon();
template <class B>
constexpr int kBias = Limits<B>::max_exponent - 1;

/// Coefficients rise in degree. In a long one, the even and the odd terms are two chains, which halves the wait.
template <class B, class... Numbers>
HWY_INLINE B polynomial(B x, Numbers... numbers) {
  const typename B::T coefficients[] = {numbers...};
  constexpr int kLast = sizeof...(numbers) - 1;
  constexpr int kChains = kLast < 9 ? 1 : 2;
  const B step = kChains == 1 ? x : x * x;
  B sums[2] = {0, 0};
  _Pragma("GCC unroll 32") for (int k = kLast; k >= 0; --k) {
    B& sum = sums[k % kChains];
    sum = k > kLast - kChains ? coefficients[k] : mul_add(sum, step, coefficients[k]);
  }
  return kChains == 1 ? sums[0] : mul_add(sums[1], x, sums[0]);
}

/// A number to more places than one holds, as a sum that is yet to be rounded.
template <class B>
struct Split {
  B high;
  B low;
};

/// `a + b` exactly, if `a` is 0 or has no lower an exponent than `b`.
template <class B>
HWY_INLINE Split<B> exact_sum(B a, B b) {
  const B sum = a + b;
  return {sum, (a - sum) + b};
}

/// What the rounded `product` of `a` and `b` lacks.
template <class B>
HWY_INLINE B product_rest(B a, B b, B product) {
  if constexpr (HWY_NATIVE_FMA) return mul_add(a, b, product ^ -0.0);
  constexpr auto kHighHalf = ~hwy::MakeUnsigned<typename B::T>{0} << (Limits<B>::digits + 1) / 2;
  const B a_high = B::from_bits(a.bits() & kHighHalf), b_high = B::from_bits(b.bits() & kHighHalf);
  const B a_low = a - a_high, b_low = b - b_high;
  return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}

/// e^x as 2^n * (1 + fraction).
template <class B>
struct Exponential {
  // Adding this rounds to a whole number `n`, and leaves the exponent field of 2^n in the low bits.
  static constexpr auto kRounder = kAllWhole<B> * 3 / 2 + kBias<B>;
  // The high part is short enough for its multiples by an exponent to be exact.
  static constexpr double kLn2High = kSingle<B> ? 0x1.62e4p-1 : 0x1.62e42fefa38p-1;
  static constexpr double kLn2Low = kSingle<B> ? 0x1.7f7d1cp-20 : 0x1.ef35793c7673p-45;

  HWY_INLINE explicit Exponential(B x) : rounded(round(x)), fraction(series(rest(x))) {}
  /// Of `x - excess`, where `excess` is below the last place of `x`.
  HWY_INLINE Exponential(B x, B excess) : rounded(round(x)), fraction(series(rest(x) - excess)) {}

  struct OfTwo {};
  /// 2^x.
  HWY_INLINE Exponential(OfTwo /*base*/, B x)
      : rounded(x + kRounder), fraction(series(in_nats(x - (rounded - kRounder)))) {}

  static HWY_INLINE B in_nats(B bits) {
    constexpr auto kRest = static_cast<double>(std::numbers::ln2_v<long double> - std::numbers::ln2_v<typename B::T>);
    return mul_add(bits, std::numbers::ln2, bits * kRest);
  }

  static HWY_INLINE B round(B x) { return mul_add(x, std::numbers::log2e, kRounder); }
  HWY_INLINE B rest(B x) const {
    const B n = rounded - kRounder;
    return less_product(less_product(x, n, kLn2High), n, kLn2Low);
  }
  /// (e^r - 1 - r) / r^2.
  static HWY_INLINE B higher(B r) {
    if constexpr (kSingle<B>) {
      return polynomial(r, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366273F, 0.0013870709F);
    } else {
      return polynomial(r, 0.5000000000000006, 0.16666666666666605, 0.041666666666573586, 0.008333333333379045,
                        0.0013888888932414077, 0.00019841269742899837, 2.480150437517636e-05, 2.7557385330527465e-06,
                        2.762636525955002e-07, 2.506104975079176e-08);
    }
  }
  static HWY_INLINE B series(B r) { return mul_add(r * r, higher(r), r); }
  /// `1 + fraction` without the roundings of the reduced `x` and of `fraction`.
  HWY_INLINE Split<B> significand(B x) const {
    const B n = rounded - kRounder;
    const B r = rest(x);
    const B lost = less_product(less_product(x, n, kLn2High) - r, n, kLn2Low);
    const Split<B> linear = exact_sum<B>(1, r);
    return {linear.high, mul_add(r * r, higher(r), mul_add(lost, linear.high, linear.low))};
  }
  static HWY_INLINE B power_of_two(B rounded) { return B::from_bits(rounded.bits().template left<kFractionBits<B>>()); }

  // These three hold if 2^n is a normal number.
  HWY_INLINE B scale() const { return power_of_two(rounded); }
  HWY_INLINE B value() const { return mul_add(fraction, scale(), scale()); }
  HWY_INLINE B less_one() const { return mul_add(fraction, scale(), scale() - 1); }

  /// `factor` times e^x.
  HWY_INLINE B times(B factor) const { return scaled(mul_add(fraction, factor, factor)); }
  /// `a` times 2^n, which may be out of range where its two halves are not.
  HWY_INLINE B scaled(B a) const {
    const B half = mul_add(rounded - kRounder, 0.5, kRounder);
    return a * power_of_two(half) * power_of_two(rounded - (half - kRounder));
  }

  B rounded;
  B fraction;
};

/// Between this and its negative, nothing in an Exponential overflows or is subnormal.
template <class B>
constexpr double kTame = kSingle<B> ? 64 : 640;

/// e^x over its 2^n.
template <class B>
HWY_INLINE B unscaled_exp(B x) {
  if constexpr (kSingle<B>) return Exponential(x).fraction + 1;
  const Split<B> parts = Exponential(x).significand(x);
  return parts.high + parts.low;
}

template <class B>
HWY_INLINE B exp(B x) {
  if (HWY_LIKELY(all_below(size_of(x), kTame<B>)))
    return kSingle<B> ? Exponential(x).value() : unscaled_exp(x) * Exponential(x).scale();
  // Masked scores are common, and underflow is slow on some processors.
  const auto vanishes = x < (kSingle<B> ? -104 : -746);
  const B bounded = zero_where(vanishes, at_most(x, kSingle<B> ? 89 : 710));
  return zero_where(vanishes, Exponential(bounded).scaled(unscaled_exp(bounded)));
}

/// Exact at whole numbers.
template <class B>
HWY_INLINE B exp2(B x) {
  constexpr typename Exponential<B>::OfTwo kBase;
  if (HWY_LIKELY(all_below(size_of(x), kTame<B>))) return Exponential<B>(kBase, x).value();
  const auto vanishes = x < -(kBias<B> + kFractionBits<B> + 1);
  return zero_where(vanishes, Exponential<B>(kBase, zero_where(vanishes, at_most(x, kBias<B> + 2))).times(1));
}

template <class B>
HWY_INLINE B tame_expm1(B x) {
  const Exponential e(x);
  if constexpr (kSingle<B>) return e.less_one();
  const Split<B> parts = e.significand(x);
  const B power = parts.high * e.scale();
  const auto is_small = power < 1;
  const Split<B> difference = exact_sum(choose(is_small, -1, power), choose(is_small, power, -1));
  return difference.high + mul_add(parts.low, e.scale(), difference.low);
}

template <class B>
HWY_INLINE B expm1(B x) {
  const B result = tame_expm1(at_least(at_most(x, kTame<B>), -kTame<B>)) | sign_of(x);
  return HWY_LIKELY(all_below(x, kTame<B>)) ? result : choose(x < kTame<B>, result, exp(x));
}

template <class B>
HWY_INLINE B sigmoid(B x) {
  // The exponential of minus the size cannot overflow, and keeps its precision as the result nears zero.
  const B small = exp(x | -0.0);
  return choose(x < 0, small, 1) / (small + 1);
}

/// (e^2x - 1) / (e^2x + 1), with a numerator that does not cancel near zero.
template <class B>
HWY_INLINE B tanh(B x) {
  const B size = at_most(size_of(x), kSingle<B> ? 10 : 20);
  const B numerator = Exponential(size + size).less_one();
  return numerator / (numerator + 2) | sign_of(x);
}

/// e^(-x^2) * (1 + p) / (1 + 2x), for `x` of at least 0. `p` stays within [0, 0.3], so its own errors count for little.
/// Needs a fused multiply-add.
template <class B>
HWY_INLINE B erfc_of_size(B size) {
  constexpr double kCentre = kSingle<B> ? 2 : 5;
  const auto vanishes = (kSingle<B> ? 10.1 : 27.3) < size;
  const B x = zero_where(vanishes, size);
  const B twice = x + x;
  const B q = mul_add(twice, 1 / (x + kCentre), -1);
  B p = 0;
  if constexpr (kSingle<B>) {
    p = polynomial(q, 0.2769784F, -0.09276398F, -0.16603166F, 0.16405532F, -0.05420271F, -0.008059292F, 0.008627531F,
                   0.0013111643F, -0.0012262206F, -0.000397845F);
  } else {
    p = polynomial(q, 0.21775101506375485, -0.1325141194695221, 0.045685727396011074, 0.02339844443555967,
                   -0.06604593786278437, 0.08189486374023892, -0.07711390936242515, 0.060799230686446624,
                   -0.041405918402733714, 0.024563304525324115, -0.012635569957990261, 0.005538408379454952,
                   -0.0019888997905173744, 0.0005312273730857577, -7.092985058788207e-05, -1.876010698961531e-05,
                   1.44429892053438e-05, -3.513852834791612e-06, -3.6588867649915764e-07, 5.496544149677071e-07,
                   -7.169356193000615e-08, -5.272548444939415e-08);
  }
  // The quotient is corrected by its residual, which takes back the roundings of `1 + p` and `1 + 2x`.
  const B inverse = 1 / (twice + 1);
  const B rough = mul_add(p, inverse, inverse);
  const B ratio = mul_add(less_product(1, twice, rough) - rough + p, inverse, rough);
  const B power = x * (x ^ -0.0);
  return zero_where(vanishes, Exponential(power, mul_add(x, x, power)).times(ratio));
}

template <class B>
HWY_INLINE B erfc(B x) {
  const B tail = erfc_of_size(size_of(x));
  return choose(x < 0, 2 - tail, tail);
}

template <class B>
HWY_INLINE B erf(B x) {
  if constexpr (kSingle<B>) {
    // 1 - e^-t, where t is minus the logarithm of erfc.
    const B size = at_most(size_of(x), 4);
    const B higher = polynomial(size, -0.12837917F, -0.6366195F, -0.10277696F, 0.01915036F, 0.00016480741F,
                                -0.0016710438F, 0.00063487777F, -0.000118179225F, 9.313262e-06F);
    return size_of(Exponential(mul_add(size, higher, size ^ -0.0)).less_one()) | sign_of(x);
  } else {
    const B size = at_most(size_of(x), 6);
    const B higher =
        polynomial(size * size, 0.12837916709551256, -0.37612638903183476, 0.11283791670943444, -0.026866170643060294,
                   0.005223977605988443, -0.0008548325931361212, 0.0001205529379659011, -1.4924718559219772e-05,
                   1.6447226073316041e-06, -1.6207130251888718e-07, 1.3714795449892479e-08, -7.786963431052029e-10);
    const B near = mul_add(size, higher, size);
    return (all_below(size, 1) ? near : choose(size < 1, near, 1 - erfc_of_size(size))) | sign_of(x);
  }
}

/// The chance that a standard normal number is below the float32 `x`, given FMA. `1 + erf` would cancel in the lower
/// tail.
template <class B>
HWY_INLINE B single_normal_cdf(B x) {
  B size = size_of(x);
  const bool is_tame = all_below(size, 11);
  if (HWY_UNLIKELY(!is_tame)) size = at_most(size, 15);
  // The tail over its exponential is t times a polynomial in t.
  const B t = 3 / (size + 3);
  const B ratio = t * polynomial(t, 0.13295674F, 0.13354099F, 0.112677604F, 0.118842945F, -0.050726153F, 0.21495947F,
                                 -0.2676546F, 0.12778412F, -0.022381093F);
  const B half = size * -0.5, power = size * half;
  Exponential bell(power, less_product(power, size, half));
  // Takes back about the share by which the roundings of t have raised the ratio.
  bell.fraction = mul_add(mul_add(size, t, mul_add(t, 3, -3)), -0.55, bell.fraction);
  const B tail = HWY_LIKELY(is_tame) ? mul_add(bell.fraction, ratio, ratio) * bell.scale() : bell.times(ratio);
  return choose(x < 0, tail, 1 - tail);
}

/// The same from `Erfc::apply`. That magnifies the rounding of its argument, which its slope takes back.
template <class Erfc, class B>
HWY_INLINE B normal_cdf_by(B given) {
  constexpr double kHigh = -std::numbers::sqrt2_v<typename B::T> / 2;
  constexpr double kLow = 4.833646656726457e-17 - (std::numbers::sqrt2 / 2 + kHigh);
  const B x = at_least(at_most(given, 40), -40), t = x * kHigh;
  const B rest = mul_add(x, kLow, product_rest<B>(x, kHigh, t));
  const B whole = Erfc::apply(t, t);
  return less_product(whole, whole, zero_where(t < 0, (t + t) * rest)) * 0.5;
}

/// A positive normal number as 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
template <class B>
struct Logarithm {
  HWY_INLINE explicit Logarithm(B x) {
    const auto root = B(std::numbers::sqrt2 / 2).bits();
    const auto moved = x.bits() + (B(1).bits() - root);
    n = (B::from_bits(moved.template right<kFractionBits<B>>()) | kAllWhole<B>)-(kAllWhole<B> + kBias<B>);
    f = B::from_bits((moved & ((std::uint64_t{1} << kFractionBits<B>)-1)) + root) - 1;
  }

  /// The natural logarithm of 1 + f.
  HWY_INLINE B series() const {
    if constexpr (kSingle<B>) {
      const B higher = polynomial(f, -0.4999999F, 0.33333945F, -0.25001773F, 0.19962235F, -0.16570395F, 0.149165F,
                                  -0.14307174F, 0.08737681F);
      return mul_add(f * f, higher, f);
    } else {
      // It is 2 atanh(s), whose first term is f - sf.
      const B s = f / (f + 2);
      return less_product(f, s, less_product(f, s * s, higher(s * s)));
    }
  }
  /// (2 atanh(s) - 2s) / s^3.
  static HWY_INLINE B higher(B square) {
    return polynomial(square, 0.6666666666666734, 0.3999999999941665, 0.28571428742031313, 0.22222198603944368,
                      0.1818356295219554, 0.1531408117030686, 0.147956805874878);
  }
  /// The float64 `series`, with a high part of 26 bits. The rounding of `s` reaches only the terms from f^3 on.
  HWY_INLINE Split<B> split_series() const {
    const B s = f / (f + 2);
    const B half = f * 0.5;
    const B high = B::from_bits(less_product(f, half, f).bits() & ~std::uint64_t{0} << 27);
    return {high, mul_add(s, mul_add(s * s, higher(s * s), half * f), less_product(f - high, half, f))};
  }

  template <Op kOp>
  HWY_INLINE B value() const {
    using namespace std::numbers;
    if constexpr (kOp == Op::log) return mul_add(n, ln2, series());
    if constexpr (kOp == Op::log2) return mul_add(series(), log2e, n);
    // log10(2) in two parts, the first with exact multiples, so that a power of ten gives a whole number.
    constexpr double kHigh = 0x1.344p-2, kLow = 4.605038981195214e-06;
    if constexpr (kOp == Op::log10 && kSingle<B>) return mul_add(n, kHigh, mul_add(series(), log10e, n * kLow));
    if constexpr (kOp == Op::log10 && !kSingle<B>) {
      // log10(e) likewise.
      constexpr double kSlopeHigh = 0x1.bcb7b1p-2, kSlopeLow = 0x5.26e50e32a6ab7p-30;
      const auto [high, low] = split_series();
      const Split<B> sum = exact_sum(n * kHigh, high * kSlopeHigh);
      return sum.high + mul_add(low, log10e, mul_add(high, kSlopeLow, mul_add(n, kLow, sum.low)));
    }
  }

  B n = 0;
  B f = 0;
};

/// `kOp` is log, log2 or log10.
template <Op kOp, class B>
HWY_INLINE B log(B x) {
  constexpr auto kInfinity = Limits<B>::infinity();
  if (HWY_LIKELY(all_below(Limits<B>::min(), x) && all_below(x, kInfinity))) return Logarithm(x).template value<kOp>();
  const auto normal = Limits<B>::min() < x;
  Logarithm parts(choose(normal, x, x * kAllWhole<B>));
  parts.n = parts.n - zero_where(normal, kFractionBits<B>);
  const B result = choose(x == 0, -kInfinity, choose(x < 0, Limits<B>::quiet_NaN(), parts.template value<kOp>()));
  return choose(x < kInfinity, result, x);
}

/// The logarithm of the rounded sum, plus its slope times what the rounding lost.
template <class B>
HWY_INLINE B log1p(B x) {
  const B sum = x + 1;
  const B lost = (x - (sum - 1)) / sum;
  // At -1 and at infinity `lost` is NaN.
  return (log<Op::log>(sum) + zero_unless(lost == lost, lost)) | sign_of(x);  // NOLINT(misc-redundant-expression)
}

/// C's remainder, which is exact. Needs a fused multiply-add, a finite `b`, and a `quotient` of the sizes that is below
/// kAllWhole.
template <class B>
HWY_INLINE B fmod(B a, B b, B quotient) {
  // A quotient that rounded up to a whole number takes one `b` too many.
  const B rest = less_product(size_of(a), whole_part(quotient), size_of(b));
  return (rest + zero_unless(rest < 0, size_of(b))) | sign_of(a);
}

}  // namespace plait::cpu::HWY_NAMESPACE::elementary
HWY_AFTER_NAMESPACE();

#endif
