#pragma once

#include <plait/tensor.hpp>

namespace plait {

/// No kernel language has it, so it is composed. Takes float32 or float64.
Tensor inverse_erf(const Tensor& y);

}  // namespace plait
