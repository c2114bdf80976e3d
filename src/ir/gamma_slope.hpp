#pragma once

// How the logarithm of a gamma draw x moves with its concentration a while its quantile stays. That slope h solves
//
//   dh/d(log x) + (a - x) h + log x - digamma(a) = 0.

#include <array>

#include "ir/lanes.hpp"

namespace plait::ir::lanes {

/// From here up, expansions in `1 / a` serve.
inline constexpr int kLargeConcentration = 12;

/// `log(a) - digamma(a)`, by rising powers of `1 / a` from the first.
inline constexpr std::array kDigammaGap{1. / 2, 1. / 12, 0., -1. / 120, 0., 1. / 252, 0., -1. / 240, 0., 1. / 132};

inline constexpr int kSlopeOrders = 9;
constexpr int slope_degree(int order) { return 2 * (kSlopeOrders - order) - 1; }

/// With t = log(x / a), h is the sum of h[k](t) / a^(k + 1). The equation gives h[0] = t / expm1(t), and
/// h[k + 1] = (h[k]' + kDigammaGap[k]) / expm1(t). These are their Taylor coefficients.
inline constexpr auto kSlopeSeries = [] {
  std::array<std::array<double, slope_degree(0) + 1>, kSlopeOrders> h{};
  h[0][0] = 1;
  for (int k = 0; k < kSlopeOrders; ++k) {
    for (int j = 0; j <= slope_degree(k); ++j) {
      // The numerator has no constant term, so both sides are divided by t.
      if (k > 0) h[k][j] = (j + 2) * h[k - 1][j + 2];
      double factorial = 1;
      for (int i = 1; i <= j; ++i) {
        factorial *= i + 1;
        h[k][j] -= h[k][j - i] / factorial;
      }
    }
  }
  return h;
}();

template <class Real>
Real slope_by_expansion(const Real& a, const Real& log_x) {
  const Real t = log_x - log(a), inverse = 1 / a;
  Real slope = t * 0;
  for (int k = kSlopeOrders - 1; k >= 0; --k) {
    Real term = t * kSlopeSeries[k][slope_degree(k)];
    for (int j = slope_degree(k) - 1; j > 0; --j) term = (term + kSlopeSeries[k][j]) * t;
    slope = (slope + term + kSlopeSeries[k][0]) * inverse;
  }
  return slope;
}

/// The sum over n of (digamma(a + n + 1) - log x) x^n / (a (a + 1) ... (a + n)). Its relative error is about
/// `tolerance` over the probability of a larger draw.
template <class Real>
Real slope_by_series(const Real& a, const Real& log_x, double tolerance) {
  constexpr int kMostTerms = 200;
  const Real x = exp(log_x), inverse = 1 / (a + kLargeConcentration);
  Real gap = inverse * kDigammaGap.back();
  for (int k = std::ssize(kDigammaGap) - 2; k >= 0; --k) gap = (gap + kDigammaGap[k]) * inverse;
  for (int k = kLargeConcentration - 1; k > 0; --k) gap = gap + 1 / (a + k);
  Real weight = log(a + kLargeConcentration) - gap - log_x;
  Real sum = weight, term = x * 0 + 1;
  for (int n = 1; n < kMostTerms; ++n) {
    const Real step = 1 / (a + n);
    term = term * (x * step);
    weight = weight + step;
    sum = sum + term * weight;
    if (n % 4 == 0 && holds_everywhere(term < tolerance)) break;
  }
  return sum / a;
}

template <class Real>
Real gamma_slope(const Real& a, const Real& log_x, double tolerance) {
  const auto is_small = a < kLargeConcentration;
  // The stand-ins keep each method within its range, and so NaN out of second derivatives.
  const auto small = [&] { return slope_by_series(where(is_small, a, 1), where(is_small, log_x, 0), tolerance); };
  const auto large = [&] { return slope_by_expansion(where(is_small, 1, a), where(is_small, 0, log_x)); };
  return choose(is_small, small, large);
}

}  // namespace plait::ir::lanes
