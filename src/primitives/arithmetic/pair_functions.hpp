#pragma once

// Functions of two numbers that loop. The operands have one dtype and broadcast, and the results have no history.

#include <plait/tensor.hpp>

namespace plait {

/// The regularised incomplete gamma function of float32 or float64: the lower one, or the upper.
Tensor gamma_share(const Tensor& a, const Tensor& x, bool is_upper);

Tensor common_divisor(const char* operation, const Tensor& a, const Tensor& b);

}  // namespace plait
