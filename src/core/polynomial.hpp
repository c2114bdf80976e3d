#pragma once

#include <span>

namespace plait {

/// The polynomial whose `coefficients`, at least two, rise in degree, at a number or a tensor.
template <class Real>
Real polynomial_at(const Real& x, std::span<const double> coefficients) {
  Real sum = x * coefficients.back();
  for (std::size_t k = coefficients.size() - 2; k > 0; --k) sum = (sum + coefficients[k]) * x;
  return sum + coefficients.front();
}

}  // namespace plait
