#include "ops/special.hpp"

#include <numbers>

#include "ops/common.hpp"

namespace plait {

using std::numbers::pi;

Tensor digamma(In x) {
  // Reflect to x >= 1/2, then step up by the recurrence to where the asymptotic series reaches float64's precision.
  constexpr int kShift = 12;
  // B(2k) / 2k, from k = 7 down to 1.
  constexpr double kSeries[] = {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12};
  const Tensor reflected = x < 0.5;
  const Tensor z = where(reflected, 1 - x, x);
  const Tensor far = z + kShift;
  const Tensor inverse_square = reciprocal(far * far);
  Tensor series = zeros_like(x);
  for (const double coefficient : kSeries) series = (series + coefficient) * inverse_square;
  // The small terms are added first, which rounds least.
  Tensor terms = series + 0.5 / far;
  for (int k = kShift - 1; k >= 0; --k) terms = terms + reciprocal(z + k);
  const Tensor result = log(far) - terms;
  // The stand-in keeps a pole of the unused branch out of the gradient.
  const Tensor angle = where(reflected, where(x == 0, x, x - round(x)), 0.25) * pi;
  // Only at zero does a sign tell from which side a pole is met.
  return where((x < 0) & (x == round(x)), kNaN, where(reflected, result - pi * cos(angle) / sin(angle), result));
}

Tensor inverse_erf(In y) {
  const Tensor size = abs(y);
  const Tensor complement = 1 - size;
  const Tensor is_tail = size > 0.5;

  // Winitzki's approximation is good to 2e-3. It cancels near zero, where the series is better.
  constexpr double kWinitzki = 0.147;
  const Tensor logarithm = log(complement * (1 + size));
  const Tensor middle = 2 / (pi * kWinitzki) + logarithm * 0.5;
  const double half_root_pi = 0.5 / std::numbers::inv_sqrtpi;
  const Tensor series = size * half_root_pi * (1 + size * size * (pi / 12));
  Tensor x = where(size < 0.25, series, sqrt(sqrt(middle * middle - logarithm / kWinitzki) - middle));

  // Each of Halley's steps triples the correct digits. In the tail only erfc can tell the residual from zero.
  for (int step = y.dtype() == float64 ? 3 : 2; step > 0; --step) {
    const Tensor newton = where(is_tail, complement - erfc(x), erf(x) - size) * half_root_pi * exp(x * x);
    x = x - newton / (1 + x * newton);
  }
  x = where(size == 1, kInfinity, x);
  return where(y < 0, -x, where(y == 0, y, x));
}

}  // namespace plait
