// Elementary functions that are composed of the scalar steps, in forms that neither cancel nor overflow.

#include <numbers>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/math.hpp>

#include "ops/pointwise/composed.hpp"

namespace plait {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// From here on 1 is lost beside a number, whose square still fits float32.
constexpr double kHuge = 0x1p60;

/// `log1p(near)`, but `log(2 * size)` where `size` is huge.
Tensor log1p_or_doubled(In near, In size) {
  const Tensor is_huge = size > kHuge;
  const Tensor logarithm = log1p(where(is_huge, size, near));
  return where(is_huge, logarithm + ln2, logarithm);
}

/// The odd function that is `y` at the magnitude of `x`. A zero keeps its sign.
Tensor odd_in(In x, In y) { return where(x > 0, y, where(x < 0, -y, x)); }

/// The lesser minus the greater. Equal infinities have no difference.
Tensor gap_between(In a, In b) { return where(a == b, 0, -abs(a - b)); }

Tensor log_odds(In p) {
  // The odds, or their reciprocal, less 1. Near 1/2 the numerator is exact.
  const Tensor size = log1p(abs(2 * p - 1) / minimum(p, 1 - p));
  // The reciprocal of a subnormal chance would overflow.
  const Tensor is_tiny = p < 1 / kHuge;
  return where(is_tiny, log(p), where(p < 0.5, -size, size));
}

double complement_in(DType dtype, double p) { return 1 - round_to(dtype, p).to<double>(); }

Tensor bounded_log_odds(In p, Settings settings) {
  const double low = settings[0];
  return log_odds(where(p < low, low, minimum(p, complement_in(p.dtype(), low))));
}

/// 1 for an even whole number, and -1 for an odd one.
Tensor parity_of(In whole) { return 1 - 2 * abs(whole - 2 * round(whole * 0.5)); }

/// `sin(pi * x)`. Whole turns are taken off first, which is exact.
Tensor sine_of_half_turns(In x) {
  const Tensor whole = round(x);
  return parity_of(whole) * sin((x - whole) * pi);
}

Tensor sinc_slope(In x) {
  // The closed form cancels near 0, so there it is a series in the angle.
  static constexpr auto kSeries = [] {
    std::array<double, 9> terms{-pi / 3};
    for (int k = 1; k < std::ssize(terms); ++k) terms[k] = -terms[k - 1] / (2 * k * (2 * k + 3));
    return terms;
  }();
  const Tensor is_near = abs(x) < 1 / pi;
  // The stand-ins keep the unused branch out of the second derivative.
  const Tensor near = where(is_near, x, 0) * pi;
  const Tensor far = where(is_near, 1, x);
  const Tensor whole = round(far), angle = (far - whole) * pi;
  return where(is_near, near * polynomial_at(near * near, kSeries),
               parity_of(whole) * (cos(angle) - sin(angle) / pi / far) / far);
}

Tensor hypotenuse(In a, In b) {
  const Tensor p = abs(a), q = abs(b);
  const auto length = [&] {
    if (widest_float(a.device()) != a.dtype() && a.device() == b.device())
      return sqrt(square(in_widest(a)) + square(in_widest(b))).to(a.dtype());
    const Tensor longer = maximum(p, q);
    const Tensor ratio = where(longer == 0, 0, minimum(p, q) / longer);
    return longer * sqrt(1 + ratio * ratio);
  };
  // An infinite side wins even over NaN.
  return where((p == kInfinity) | (q == kInfinity), kInfinity, length());
}

Tensor in_units(const char* name, In x, double factor) {
  return with_slope(
      name, x, [factor](In x) { return x * factor; }, [factor](In x) { return full({}, factor, {x.dtype()}); });
}

}  // namespace

Tensor asinh(In x) {
  const auto value = [](In x) {
    const Tensor size = abs(x), squared = x * x;
    return odd_in(x, log1p_or_doubled(size + squared / (1 + sqrt(1 + squared)), size));
  };
  return with_slope("asinh", x, replaying(value), [](In x) { return 1 / hypot(x, 1); });
}

Tensor acosh(In x) {
  const auto value = [](In x) {
    const Tensor excess = x - 1;
    return log1p_or_doubled(excess + sqrt(excess * abs(x + 1)), x);
  };
  const auto slope = [](In x) {
    const Tensor size = abs(x);
    return rsqrt(size - 1) * rsqrt(size + 1);
  };
  return with_slope("acosh", x, replaying(value), slope);
}

Tensor atanh(In x) {
  const auto value = [](In x) {
    const Tensor size = abs(x);
    return odd_in(x, 0.5 * log1p(2 * (size / (1 - size))));
  };
  return with_slope("atanh", x, replaying(value), [](In x) { return 1 / ((1 - x) * (1 + x)); });
}

Tensor exp2(In x) {
  const DType dtype = real_type(x.dtype());
  Tensor y = elementwise("exp2", {Op::exp2, dtype, dtype}, {x});
  const auto rule = [](In g, In y) { return widened(g) * (widened(y) * ln2); };
  record_elementwise("exp2", y, wrt(x, rule, y));
  return y;
}

Tensor logit(In x, std::optional<double> eps) {
  // As in PyTorch, a negative eps is none, and one above 1/2 still bounds from below first.
  const bool is_bounded = eps && *eps >= 0;
  const double low = is_bounded ? *eps : 0;
  const auto value = [=](In x) { return is_bounded ? replayed(bounded_log_odds, x, {low}) : replayed(log_odds, x); };
  const auto slope = [=](In x) {
    const Tensor is_outside = (x < low) | (x > complement_in(x.dtype(), low));
    const Tensor p = where(is_outside, 0.5, x);
    return where(is_outside, is_bounded ? 0 : kNaN, 1 / (p * (1 - p)));
  };
  return with_slope("logit", x, value, slope);
}

Tensor sinc(In x) {
  const auto value = [](In x) { return where(abs(x) < 1 / kHuge, 1, sine_of_half_turns(x) / pi / x); };
  return with_slope("sinc", x, replaying(value), sinc_slope);
}

Tensor deg2rad(In x) { return in_units("deg2rad", x, pi / 180); }
Tensor rad2deg(In x) { return in_units("rad2deg", x, 180 / pi); }

Tensor xlogy(const Operand& a, const Operand& b) {
  Tensor y = of_pair("xlogy", a, b, real_type(result_type({a, b})),
                     replaying([](In a, In b) { return where((a == 0) & eq(b, b), 0, a * log(b)); }));
  const auto by_a = [](In g, In a, In b) {
    return xlogy(widened(g), where((a == 0) & (b <= 0), 1, b.to(working_type(g.dtype()))));
  };
  const auto by_b = [](In g, In a, In b) { return widened(g) * a / b; };
  record_elementwise("xlogy", y, wrt(a, by_a, a, b), wrt(b, by_b, a, b));
  return y;
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  const auto value = [](In a, In b) { return maximum(a, b) + log1p(exp(gap_between(a, b))); };
  Tensor y = of_pair("logaddexp", a, b, real_type(result_type({a, b})), replaying(value));
  const auto weight = [](In g, In own, In other) { return g * sigmoid(own - other); };
  record_elementwise("logaddexp", y, wrt(a, weight, a, b), wrt(b, weight, b, a));
  return y;
}

Tensor logaddexp2(const Operand& a, const Operand& b) {
  const auto value = [](In a, In b) {
    const Tensor greater = maximum(a, b), gap = gap_between(a, b);
    // Where the greater is near 0, the power magnifies what rounding has taken from the gap.
    const Tensor lost = where((abs(greater) < 1) & (gap > -1024), (minimum(a, b) - gap) - greater, 0);
    const Tensor power = exp2(gap);
    return greater + log1p(power + power * (lost * ln2)) / ln2;
  };
  Tensor y = of_pair("logaddexp2", a, b, real_type(result_type({a, b})), replaying(value));
  const auto weight = [](In g, In own, In other) {
    const DType working = working_type(g.dtype());
    return widened(g) * sigmoid((own.to(working) - other.to(working)) * ln2);
  };
  record_elementwise("logaddexp2", y, wrt(a, weight, a, b), wrt(b, weight, b, a));
  return y;
}

Tensor hypot(const Operand& a, const Operand& b) {
  Tensor y = of_pair("hypot", a, b, real_type(result_type({a, b})), replaying(hypotenuse));
  const auto rule = [](In g, In side, In y) { return widened(g) * (side / widened(y)); };
  record_elementwise("hypot", y, wrt(a, rule, a, y), wrt(b, rule, b, y));
  return y;
}

Tensor float_power(const Operand& a, const Operand& b) {
  const Tensor base = to_tensor(a, float64, Device()).to(float64);
  return b.tensor() != nullptr ? pow(base, b.tensor()->to(float64)) : pow(base, b.number().to<double>());
}

}  // namespace plait
