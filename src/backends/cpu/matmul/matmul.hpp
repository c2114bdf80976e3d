#pragma once

#include "kernel/backend.hpp"

namespace plait::cpu {

/// As `Backend::matmul`, and adds `bias` to each finished row of sums. It has `n` elements of their type, and `n` is
/// above 1.
void matmul_and_add(Product& product, const float* bias);
void matmul_and_add(Product& product, const double* bias);

}  // namespace plait::cpu
