#pragma once

#include <plait/tensor.hpp>

namespace plait {

/// `exp(-x)` times the modified Bessel function of the first kind, for an `x` that is not negative.
Tensor scaled_bessel_i(int order, const Tensor& x);

}  // namespace plait
