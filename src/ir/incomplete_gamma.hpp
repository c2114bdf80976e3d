#pragma once

// The regularised incomplete gamma functions P(a, x) and Q = 1 - P. Each element takes a method that gives the smaller
// of the two within about a hundred terms. A method that no element needs is skipped.

#include <array>
#include <limits>
#include <numbers>
#include <span>

#include "core/bernoulli.hpp"
#include "core/polynomial.hpp"
#include "ir/lanes.hpp"

namespace plait::ir::lanes {

using std::erfc, std::expm1, std::pow;

inline double lgamma(double x) {
  int sign = 0;  // std::lgamma would write it to a global, from many threads
  return lgamma_r(x, &sign);
}

/// Temme's expansion serves from this shape on, where `x` is within this share of it.
inline constexpr double kLargeShape = 100;
inline constexpr double kNearShare = 0.3;
/// A test of all the elements of a tensor is worth making only now and then.
template <class Real>
inline constexpr int kTermsPerCheck = std::is_same_v<Real, double> ? 1 : 8;
inline constexpr int kMostGammaTerms = 400;

inline constexpr int kTemmeOrders = 7;
inline constexpr int kTemmeDegrees = 18;

/// `[k][n]` multiplies `eta ** n / a ** k` in Temme's expansion, where `eta ** 2 / 2 = mu - log(1 + mu)`.
inline constexpr auto kTemme = [] {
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
template <class Real>
Real deviance(const Real& a, const Real& x) {
  static constexpr auto kSeries = [] {
    std::array<double, 17> terms{};
    for (int k = 0; k < std::ssize(terms); ++k) terms[k] = 2.0 / (2 * k + 3);
    return terms;
  }();
  const Real mu = (x - a) / a;
  const Real t = mu / (2 + mu), squared = t * t;
  return where(abs(mu) < 0.5, t * (mu - squared * polynomial_at(squared, kSeries)), mu - log(x / a));
}

/// `x ** a * exp(-x) / gamma(a + 1)`. For a large `a` its logarithm would cancel, so Stirling's series is divided out.
template <class Real>
Real poisson_term(const Real& a, const Real& x) {
  static constexpr auto kStirling = [] {
    std::array<double, 8> terms{};
    for (int k = 1; k <= std::ssize(terms); ++k) terms[k - 1] = kBernoulliNumbers[k - 1] / (2 * k * (2 * k - 1));
    return terms;
  }();
  const auto is_small = a < 10;
  const auto direct = [&] { return exp(a * log(x) - x - lgamma(a + 1)); };
  const auto by_stirling = [&] {
    const auto by_power = [&] {
      const Real root = pow(x / a, a / 2) * exp((a - x) / 2);
      return root * root;
    };
    // Far below `a` the exponential would magnify the rounding of a large logarithm.
    const Real leading = choose(logical_and(a < 170, x < a / 2), by_power, [&] { return exp(-a * deviance(a, x)); });
    return leading * exp(-polynomial_at(1 / (a * a), kStirling) / a) / sqrt(2 * std::numbers::pi * a);
  };
  return choose(is_small, direct, by_stirling);
}

/// P, for an `x` that is small or below `a`.
template <class Real>
Real lower_by_series(const Real& a, const Real& x, double tolerance) {
  Real term = x * 0 + 1, sum = term;
  for (int n = 1; n <= kMostGammaTerms; ++n) {
    // An element stops by itself, so that its neighbours do not change its last bit.
    term = where(term > sum * tolerance, term * (x / (a + n)), 0);
    sum = sum + term;
    if (n % kTermsPerCheck<Real> == 0 && holds_everywhere(term == 0)) break;
  }
  return sum * poisson_term(a, x);
}

/// Q, for `x` above `a` and 1, from Legendre's continued fraction as a sum of the steps between its convergents.
template <class Real>
Real upper_by_fraction(const Real& a, const Real& x, double tolerance) {
  const Real excess = x - a;
  Real ratio = 1 / (excess + 1);
  Real step = ratio, sum = ratio;
  for (int n = 1; n <= kMostGammaTerms; ++n) {
    const Real part = n * (a - n) * ratio;
    ratio = 1 / (excess + (2 * n + 1) + part);
    step = where(abs(step) > sum * tolerance, -part * ratio * step, 0);
    sum = sum + step;
    if (n % kTermsPerCheck<Real> == 0 && holds_everywhere(step == 0)) break;
  }
  return a * sum * poisson_term(a, x);
}

/// Q, for `a` and `x` up to 1, where P may be too near 1 to subtract.
template <class Real>
Real upper_near_zero(const Real& a, const Real& x) {
  constexpr int kTerms = 19;
  // lgamma(1 + a), without the rounding of that sum.
  const Real next = 1 + a, held = next - 1;
  // digamma(next), which is right at 0 and 1 and need not be closer between them.
  constexpr double kCurve = std::numbers::pi * std::numbers::pi / 6;
  const Real slope = held * kCurve / (held * (kCurve - 1) + 1) - std::numbers::egamma;
  const Real log_factorial = lgamma(next) + (a - held) * slope;
  const Real exponent = a * log(x) - log_factorial;
  Real sum = 1 / (a + kTerms);
  for (int n = kTerms - 1; n > 0; --n) sum = 1 / (a + n) - sum * x / (n + 1);
  return exp(exponent) * a * x * sum - expm1(exponent);
}

/// P below `a` and Q from there on, for a large `a` and an `x` near it.
template <class Real>
Real tail_by_expansion(const Real& a, const Real& x) {
  const Real half_square = deviance(a, x);
  const Real side = where(x < a, -1, x * 0 + 1);
  const Real eta = side * sqrt(2 * half_square);
  Real sum = x * 0;
  for (int k = kTemmeOrders - 1; k >= 0; --k)
    sum = sum / a + polynomial_at(eta, std::span(kTemme[k]).first(kTemmeDegrees - k));
  const Real exponent = a * half_square;
  return 0.5 * erfc(sqrt(exponent)) + side * exp(-exponent) * sum / sqrt(2 * std::numbers::pi * a);
}

/// Q if `is_upper`, else P, to a relative `tolerance`.
template <class Real>
Real gamma_share(const Real& a, const Real& x, bool is_upper, double tolerance) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  using Mask = decltype(a < x);
  const Mask is_all = ((a == 0) & (x > 0)) | ((a >= 0) & (a < kEndless) & (x == kEndless));
  const Mask is_none = ((a > 0) & (x == 0)) | ((a == kEndless) & (x >= 0) & (x < kEndless));
  const Real undefined = x * std::numeric_limits<double>::quiet_NaN();
  Real y = where(is_upper ? is_none : is_all, 1, where(is_upper ? is_all : is_none, 0, undefined));
  Mask is_open = (a > 0) & (a < kEndless) & (x > 0) & (x < kEndless);

  // The elements that a method does not serve stand in as (1, 1), at which each converges soon.
  const auto serve = [&](const Mask& suits, const auto& method) {
    const Mask takes = is_open & suits;
    if (holds_everywhere(logical_not(takes))) return;
    y = where(takes, method(where(takes, a, 1), where(takes, x, 1)), y);
    is_open = logical_and(is_open, logical_not(suits));
  };
  serve((a >= kLargeShape) & (abs(x - a) < kNearShare * a), [&](const Real& a, const Real& x) {
    const Real tail = tail_by_expansion(a, x);
    return where(is_upper ? x >= a : x < a, tail, 1 - tail);
  });
  // The series is much quicker than the fraction, but Q can come from it only where there are digits to spare.
  if (!is_upper || (std::is_same_v<Real, double> && tolerance > 1e-10)) {
    serve((x < 4) & (a > 0.1), [&](const Real& a, const Real& x) {
      return is_upper ? 1 - lower_by_series(a, x, tolerance * 1e-3) : lower_by_series(a, x, tolerance);
    });
  }
  if (is_upper) serve((a <= 1) & (x <= 1), upper_near_zero<Real>);
  serve((x <= 1) | (x < a), [&](const Real& a, const Real& x) {
    const Real lower = lower_by_series(a, x, tolerance);
    return is_upper ? 1 - lower : lower;
  });
  serve(is_open, [&](const Real& a, const Real& x) {
    const Real upper = upper_by_fraction(a, x, tolerance);
    return is_upper ? upper : 1 - upper;
  });
  return y;
}

}  // namespace plait::ir::lanes
