#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

/// As `Backend::matmul`, and adds `bias` to each finished row of sums. It has `n` elements of their type, and `n` is
/// above 1.
void matmul_and_add(Product& product, const float* bias);
void matmul_and_add(Product& product, const double* bias);

/// Makes a product `beta * x + alpha * (a @ b)`, in which a `beta` of 0 drops `x`, NaN and all.
struct Addend {
  /// Has the product's dtype, and two strides. It may lie exactly on `out`.
  Access x;
  double alpha, beta;
};

/// As `Backend::matmul`, for floating matrices with no batch.
void matmul_and_add(Product& product, const Addend& addend);

}  // namespace plait::cpu
