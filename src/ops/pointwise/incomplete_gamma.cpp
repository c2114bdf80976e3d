// The regularised incomplete gamma functions P(a, x) and Q = 1 - P. Each element takes a method that gives the smaller
// of the two within about a hundred terms. A method that no element needs is skipped.

#include <numbers>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/gamma.hpp>

#include "ops/pointwise/bernoulli.hpp"
#include "ops/pointwise/composed.hpp"

namespace plait {
namespace {

/// Temme's expansion serves from this shape on, where `x` is within this share of it.
constexpr double kLargeShape = 100;
constexpr double kNearShare = 0.3;
constexpr int kTermsPerCheck = 8;
constexpr int kMostTerms = 400;

constexpr int kTemmeOrders = 7;
constexpr int kTemmeDegrees = 18;

/// `[k][n]` multiplies `eta ** n / a ** k` in Temme's expansion, where `eta ** 2 / 2 = mu - log(1 + mu)`.
constexpr auto kTemme = [] {
  constexpr int kCount = kTemmeDegrees + 2 * kTemmeOrders;
  // The series of mu in eta, from mu mu' = eta (1 + mu), and then that of eta / mu.
  std::array<double, kCount + 2> mu{0, 1};
  for (int n = 2; n < kCount + 2; ++n) {
    mu[n] = mu[n - 1] / (n + 1);
    for (int j = 2; j < n; ++j) mu[n] -= mu[j] * mu[n + 1 - j] / 2;
  }
  std::array<double, kCount + 1> inverse{1};
  for (int n = 1; n <= kCount; ++n)
    for (int j = 1; j <= n; ++j) inverse[n] -= mu[j + 1] * inverse[n - j];

  std::array<std::array<double, kCount>, kTemmeOrders> table{};
  for (int n = 0; n < kCount; ++n) table[0][n] = inverse[n + 1];
  for (int k = 1; k < kTemmeOrders; ++k)
    for (int n = 0; n < kCount - 2 * k; ++n)
      table[k][n] = (n + 2) * table[k - 1][n + 2] - table[k - 1][1] * table[0][n];
  return table;
}();

/// `mu - log(1 + mu)` for `mu = x / a - 1`, which near 0 is a series in `mu / (2 + mu)`.
Tensor deviance(In a, In x) {
  static constexpr auto kSeries = [] {
    std::array<double, 17> terms{};
    for (int k = 0; k < std::ssize(terms); ++k) terms[k] = 2.0 / (2 * k + 3);
    return terms;
  }();
  const Tensor mu = (x - a) / a;
  const Tensor t = mu / (2 + mu), squared = t * t;
  return where(abs(mu) < 0.5, t * (mu - squared * polynomial_at(squared, kSeries)), mu - log(x / a));
}

/// `x ** a * exp(-x) / gamma(a + 1)`. For a large `a` its logarithm would cancel, so Stirling's series is divided out.
Tensor poisson_term(In a, In x) {
  static constexpr auto kStirling = [] {
    std::array<double, 8> terms{};
    for (int k = 1; k <= std::ssize(terms); ++k) terms[k - 1] = kBernoulliNumbers[k - 1] / (2 * k * (2 * k - 1));
    return terms;
  }();
  const Tensor is_small = a < 10;
  Tensor direct = exp(a * log(x) - x - lgamma(a + 1));
  if (holds_everywhere(is_small)) return direct;
  const Tensor exponent = a * deviance(a, x) + polynomial_at(1 / (a * a), kStirling) / a;
  return where(is_small, direct, exp(-exponent) / sqrt(2 * std::numbers::pi * a));
}

/// P, for `x` below `a` or 1.
Tensor lower_by_series(In a, In x, double tolerance) {
  Tensor term = ones_like(x), sum = term;
  for (int n = 1; n <= kMostTerms; ++n) {
    // An element stops by itself, so that its neighbours do not change its last bit.
    term = where(term > sum * tolerance, term * x / (a + n), 0);
    sum = sum + term;
    if (n % kTermsPerCheck == 0 && holds_everywhere(term == 0)) break;
  }
  return sum * poisson_term(a, x);
}

/// Q, for `x` above `a` and 1, from Legendre's continued fraction as a sum of the steps between its convergents.
Tensor upper_by_fraction(In a, In x, double tolerance) {
  const Tensor excess = x - a;
  Tensor ratio = 1 / (excess + 1);
  Tensor step = ratio, sum = ratio;
  for (int n = 1; n <= kMostTerms; ++n) {
    const Tensor part = n * (a - n) * ratio;
    ratio = 1 / (excess + (2 * n + 1) + part);
    step = where(abs(step) > sum * tolerance, -part * ratio * step, 0);
    sum = sum + step;
    if (n % kTermsPerCheck == 0 && holds_everywhere(step == 0)) break;
  }
  return a * sum * poisson_term(a, x);
}

/// Q, for `a` and `x` up to 1, where P may be too near 1 to subtract.
Tensor upper_near_zero(In a, In x) {
  constexpr int kTerms = 19;
  // lgamma(1 + a), without the rounding of that sum.
  const Tensor next = 1 + a, held = next - 1;
  const Tensor log_factorial = lgamma(next) + (a - held) * digamma(next);
  const Tensor exponent = a * log(x) - log_factorial;
  Tensor sum = 1 / (a + kTerms);
  for (int n = kTerms - 1; n > 0; --n) sum = 1 / (a + n) - sum * x / (n + 1);
  return exp(exponent) * a * x * sum - expm1(exponent);
}

/// P below `a` and Q from there on, for a large `a` and an `x` near it.
Tensor tail_by_expansion(In a, In x) {
  const Tensor half_square = deviance(a, x);
  const Tensor side = where(x < a, -1, ones_like(x));
  const Tensor eta = side * sqrt(2 * half_square);
  Tensor sum = zeros_like(x);
  for (int k = kTemmeOrders - 1; k >= 0; --k)
    sum = sum / a + polynomial_at(eta, std::span(kTemme[k]).first(kTemmeDegrees - k));
  const Tensor exponent = a * half_square;
  return 0.5 * erfc(sqrt(exponent)) + side * exp(-exponent) * sum / sqrt(2 * std::numbers::pi * a);
}

Tensor gamma_share(In shape, In point, bool is_upper) {
  const double tolerance = finfo(shape.dtype()).eps / 16;
  const Device device = shape.device().is_cpu() ? point.device() : shape.device();
  const Shape both = broadcast_shapes("igamma", shape.shape(), point.shape());
  const Tensor a = in_widest(shape.to(device)).expand(both), x = in_widest(point.to(device)).expand(both);

  const Tensor is_all = ((a == 0) & (x > 0)) | ((a >= 0) & (a < kInfinity) & (x == kInfinity));
  const Tensor is_none = ((a > 0) & (x == 0)) | ((a == kInfinity) & (x >= 0) & (x < kInfinity));
  Tensor y = where(is_upper ? is_none : is_all, 1, where(is_upper ? is_all : is_none, 0, full_like(x, kNaN)));
  Tensor is_open = (a > 0) & (a < kInfinity) & (x > 0) & (x < kInfinity);

  // The elements that a method does not serve stand in as (1, 1), at which each converges soon.
  const auto serve = [&](In suits, const std::function<Tensor(In, In)>& method) {
    const Tensor takes = is_open & suits;
    if (holds_everywhere(~takes)) return;
    y = where(takes, method(where(takes, a, 1), where(takes, x, 1)), y);
    is_open = is_open & ~suits;
  };
  serve((a >= kLargeShape) & (abs(x - a) < kNearShare * a), [&](In a, In x) {
    const Tensor tail = tail_by_expansion(a, x);
    return where(is_upper ? x >= a : x < a, tail, 1 - tail);
  });
  if (is_upper) serve((a <= 1) & (x <= 1), upper_near_zero);
  serve((x <= 1) | (x < a), [&](In a, In x) {
    const Tensor lower = lower_by_series(a, x, tolerance);
    return is_upper ? 1 - lower : lower;
  });
  serve(is_open, [&](In a, In x) {
    const Tensor upper = upper_by_fraction(a, x, tolerance);
    return is_upper ? upper : 1 - upper;
  });
  return y;
}

Tensor incomplete_gamma(const char* name, In a, In x, bool is_upper) {
  Tensor y = of_pair(name, a, x, real_type(result_type({a, x})),
                     [is_upper](In a, In x) { return gamma_share(a, x, is_upper); });
  const auto by_shape = [name](In) -> Tensor {
    fail<AutogradError>("{}: has no derivative for its first argument; detach that", name);
  };
  const auto by_point = [is_upper](In g, In shape, In point) {
    const Tensor a = shape.to(widest_float(g.device())), x = point.to(a.dtype());
    const Tensor density = exp((a - 1) * log(x) - x - lgamma(a));
    return g * (is_upper ? -density : density);
  };
  record_elementwise(name, y, wrt(a, by_shape), wrt(x, by_point, a, x));
  return y;
}

}  // namespace

Tensor igamma(In a, In x) { return incomplete_gamma("igamma", a, x, false); }
Tensor igammac(In a, In x) { return incomplete_gamma("igammac", a, x, true); }

}  // namespace plait
