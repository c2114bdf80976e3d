// The modified Bessel functions of the first kind.

#include "ops/pointwise/bessel.hpp"

#include <numbers>
#include <vector>

#include <plait/ops/math.hpp>

#include "ops/pointwise/composed.hpp"

namespace plait {
namespace {

/// Where the series in 1 / x takes over from that in x, and how many terms each needs there.
struct BesselSeries {
  double border;
  int near_terms;
  int far_terms;
};
constexpr BesselSeries kSingleBessel{9, 17, 12};
constexpr BesselSeries kDoubleBessel{19, 36, 28};

Tensor bessel_near(int order, In x, int count) {
  std::vector<double> terms{1};
  for (int k = 1; k < count; ++k) terms.push_back(terms.back() / (k * (k + order)));
  Tensor sum = polynomial_at(x * x * 0.25, terms);
  for (int k = 1; k <= order; ++k) sum = sum * x * (0.5 / k);
  return sum;
}

/// Without the factor `exp(x)`, for a positive `x`.
Tensor scaled_bessel_far(int order, In x, int count) {
  std::vector<double> terms{std::numbers::inv_sqrtpi / std::numbers::sqrt2};
  for (int k = 1; k < count; ++k)
    terms.push_back(terms.back() * ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k));
  return polynomial_at(1 / x, terms) / sqrt(x);
}

Tensor bessel_far(int order, In x, int count) {
  // The result overflows later than the exponential does, and long before this cap.
  const Tensor size = minimum(abs(x), 1000);
  const Tensor half = exp(size * 0.5);
  const Tensor y = half * scaled_bessel_far(order, size, count) * half;
  return order % 2 == 0 ? y : where(x < 0, -y, y);
}

/// Derivatives lead to the higher orders, of which this suits the first few.
Tensor bessel_i(int order, In x) {
  const auto formula = [](In x, Settings settings) {
    const auto order = static_cast<int>(settings[0]);
    const BesselSeries series = x.dtype() == float64 ? kDoubleBessel : kSingleBessel;
    return in_one_pass([&] {
      const Tensor wide = in_widest(x);
      return where(abs(wide) < series.border, bessel_near(order, wide, series.near_terms),
                   bessel_far(order, wide, series.far_terms))
          .to(x.dtype());
    });
  };
  const auto value = [=](In x) { return replayed(formula, x, {static_cast<double>(order)}); };
  const auto slope = [order](In x) {
    return order == 0 ? bessel_i(1, x) : (bessel_i(order - 1, x) + bessel_i(order + 1, x)) * 0.5;
  };
  return with_slope("i0", x, value, slope);
}

}  // namespace

Tensor scaled_bessel_i(int order, In x) {
  const auto value = [order](In x) {
    const BesselSeries series = x.dtype() == float64 ? kDoubleBessel : kSingleBessel;
    return where(x < series.border, bessel_near(order, x, series.near_terms) * exp(-x),
                 scaled_bessel_far(order, x, series.far_terms));
  };
  const auto slope = [order](In x) {
    return (scaled_bessel_i(std::abs(order - 1), x) + scaled_bessel_i(order + 1, x)) * 0.5 - scaled_bessel_i(order, x);
  };
  return with_slope("scaled_bessel_i", x, value, slope);
}

Tensor i0(In x) { return bessel_i(0, x); }

}  // namespace plait
