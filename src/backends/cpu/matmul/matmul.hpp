#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {
namespace inference {
class Epilogue;
}

/// As `Backend::matmul`, and adds `bias` to each finished row of sums. It has `n` elements of their type, and `n` is
/// above 1. Beside an `a` of float32, `b` may be in half precision.
void matmul_and_add(Product& product, const float* bias);
void matmul_and_add(Product& product, const double* bias);

/// The same for float32 matrices with no batch, which also finishes the blocks of `epilogue`. `bias` may be null. With
/// `is_as_packed`, the sums have the bits that they get from a packed weight.
void matmul_and_finish(Product& product, const float* bias, inference::Epilogue& epilogue, bool is_as_packed);

/// Makes a product `beta * x + alpha * (a @ b)`, in which a `beta` of 0 drops `x`, NaN and all.
struct Addend {
  /// Has the product's dtype, and two strides. It may lie exactly on `out`.
  Access x;
  double alpha, beta;
};

/// As `Backend::matmul`, for floating matrices with no batch.
void matmul_and_add(Product& product, const Addend& addend);

}  // namespace plait::cpu
