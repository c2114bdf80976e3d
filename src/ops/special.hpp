#pragma once

// Special functions that no kernel language has, composed so that every device gets them. Both take float32 or float64.

#include <plait/tensor.hpp>

namespace plait {

/// The derivative of `lgamma`. It is made of recorded operations, so it has derivatives of its own.
Tensor digamma(const Tensor& x);

Tensor inverse_erf(const Tensor& y);

}  // namespace plait
