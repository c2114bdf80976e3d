// The derivatives of lgamma. Each reflects to positive numbers, and steps up by its recurrence to where its asymptotic
// series is accurate.

#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/gamma.hpp>

#include "core/bernoulli.hpp"
#include "ops/pointwise/composed.hpp"

namespace plait {
namespace {

using std::numbers::pi;

/// The factorial of any higher order overflows float64.
constexpr int64_t kHighestOrder = 170;

/// `cot(pi * x)`, accurate near its poles and its zeros.
Tensor cotangent_of_half_turns(In x) {
  const Tensor rest = where(x == 0, x, x - round(x));
  return sin((0.5 - abs(rest)) * pi) / sin(rest * pi);
}

/// For `z` of at least 1/2. It is `digamma(z) - digamma(root)`, whose terms all have the sign of `z - root`, so that
/// nothing cancels near the root.
Tensor digamma_above_half(In z) {
  constexpr double kRoot = 1.4616321449683622, kRootRest = 9.549995429965697e-17;
  const bool is_double = z.dtype() == float64;
  const int shift = is_double ? 10 : 4, count = is_double ? 8 : 3;
  const auto root = round_to(z.dtype(), kRoot).to<double>();
  const Tensor gap = (z - root) - ((kRoot - root) + kRootRest);
  // The rational terms have reached their limits long before this.
  constexpr double kCap = 1e18;
  const Tensor capped = minimum(z, kCap);

  // The divided difference of the series, in the inverse square, between the two far ends.
  const double far_root = kRoot + shift, root_square = 1 / (far_root * far_root);
  std::vector<double> quotient(count);
  double carried = 0;
  for (int k = count; k > 0; --k)
    quotient[k - 1] = carried = carried * root_square + kBernoulliNumbers[k - 1] / (2 * k);
  const Tensor inverse = 1 / (capped + shift);
  const Tensor series = (inverse * far_root + 1) * root_square * polynomial_at(inverse * inverse, quotient);

  // The small terms are added first, which rounds least.
  Tensor terms = (series + 0.5 / far_root) * inverse;
  for (int k = shift - 1; k >= 0; --k) terms = terms + (1 / (kRoot + k)) / (capped + k);
  return log1p(gap / far_root) + minimum(gap, kCap) * terms;
}

Tensor digamma_values(In x) {
  const Tensor is_reflected = x < 0.5;
  const Tensor y = digamma_above_half(where(is_reflected, 1 - x, x));
  // Only at zero does a sign tell from which side a pole is met.
  return where((x < 0) & (x == round(x)), kNaN, where(is_reflected, y - pi * cotangent_of_half_turns(x), y));
}

Tensor raised_by_squaring(In x, int exponent) {
  Tensor y = x;
  for (int bit = static_cast<int>(std::bit_width(static_cast<unsigned>(exponent))) - 2; bit >= 0; --bit)
    y = (exponent >> bit) % 2 == 1 ? y * y * x : y * y;
  return y;
}

/// `factor` times the sum of `(z + k) ** -s` over every natural `k`, by Euler and Maclaurin's formula.
Tensor hurwitz_zeta(int s, In z, double factor, bool is_double) {
  // A power of two takes the factor into the terms, which could otherwise underflow.
  const double root = std::exp2(std::ceil(std::log2(factor) / (s - 1)));
  const Tensor is_scaled = z > 2, scale = where(is_scaled, root, ones_like(z));
  const int shift = (is_double ? 10 : 4) + s / 4, count = is_double ? 10 : 5;
  std::vector<double> coefficients{1.0 / (s - 1)};
  double rising = s / 2.0;
  for (int k = 1; k <= count; ++k) {
    coefficients.push_back(kBernoulliNumbers[k - 1] * rising);
    rising *= (s + 2.0 * k - 1) * (s + 2.0 * k) / ((2 * k + 1) * (2 * k + 2));
  }
  const Tensor inverse = 1 / (z + shift);
  Tensor sum = (polynomial_at(inverse * inverse, coefficients) + 0.5 * inverse) *
               raised_by_squaring(inverse * scale, s - 1) * scale;
  for (int k = shift - 1; k >= 0; --k) sum = sum + raised_by_squaring(scale / (z + k), s);
  return sum * where(is_scaled, std::ldexp(factor, -s * std::ilogb(root)), full_like(z, factor));
}

/// The sum of `(x + k) ** -s` over every whole `k`: a derivative of the cotangent, and so a polynomial in it.
Tensor two_sided_zeta(int s, In x) {
  std::vector<double> terms{0, pi};
  for (int order = 1; order < s; ++order) {
    std::vector<double> next(terms.size() + 1);
    for (int k = 1; k < std::ssize(terms); ++k) {
      next[k - 1] += terms[k] * k * pi / order;
      next[k + 1] += terms[k] * k * pi / order;
    }
    terms = std::move(next);
  }
  return polynomial_at(cotangent_of_half_turns(x), terms);
}

Tensor polygamma_values(int n, In given) {
  const int s = n + 1;
  const Tensor x = in_widest(given);
  const Tensor is_reflected = x < 0;
  const double factorial = std::tgamma(s);
  const Tensor zeta = hurwitz_zeta(s, where(is_reflected, 1 - x, x), factorial, given.dtype() == float64);
  const Tensor sum = where(is_reflected, two_sided_zeta(s, x) * factorial - (s % 2 == 0 ? zeta : -zeta), zeta);
  const Tensor is_pole = (x <= 0) & (x == round(x));
  return (where(is_pole, kInfinity, sum) * (s % 2 == 0 ? 1 : -1)).to(given.dtype());
}

Tensor derivative_of_digamma(const char* name, int64_t n, In x) {
  if (n < 0 || n > kHighestOrder) fail<ValueError>("{}: n must be from 0 to {}, not {}", name, kHighestOrder, n);
  const auto formula = [](In x, Settings settings) {
    const auto n = static_cast<int>(settings[0]);
    return in_one_pass([&] { return n == 0 ? digamma_values(x) : polygamma_values(n, x); });
  };
  const auto value = [=](In x) { return replayed(formula, x, {static_cast<double>(n)}); };
  return with_slope(name, x, value, [n](In x) { return polygamma(n + 1, x); });
}

}  // namespace

Tensor digamma(In x) { return derivative_of_digamma("digamma", 0, x); }
Tensor polygamma(int64_t n, In x) { return derivative_of_digamma("polygamma", n, x); }

Tensor mvlgamma(In x, int64_t p) {
  check_not_bool("mvlgamma", x.dtype());
  constexpr int64_t kMostTerms = 1 << 20;
  if (p < 1 || p > kMostTerms) fail<ValueError>("mvlgamma: p must be from 1 to {}, not {}", kMostTerms, p);
  const DType dtype = real_type(x.dtype());
  const Tensor offsets = arange(p, {.dtype = working_type(dtype), .device = x.device()}) * 0.5;
  const auto size = static_cast<double>(p);
  const Tensor sum = lgamma(x.to(offsets.dtype()).unsqueeze(-1) - offsets).sum(-1);
  return (sum + size * (size - 1) / 4 * std::log(pi)).to(dtype);
}

}  // namespace plait
