#pragma once

// The CPU's product that adds a bias as it stores its sums. Half precision is rounded once, and never widened whole.

#include "fusion/fusion.hpp"

namespace plait::fusion {

/// Whether `affine` takes these, which have one device and dtype. `a` has the size of `b` that it is multiplied along.
inline bool has_affine_kernel(const Array& a, const Array& b, const Array& bias) {
  return a.device().is_cpu() && is_floating_point(a.dtype()) && a.numel() > 0 && b.shape()[1] > 1 && bias.rank() == 1 &&
         bias.shape()[0] == b.shape()[1];
}

/// `a @ b + bias`, of two matrices and a row.
Array affine(const char* operation, const Array& a, const Array& b, const Array& bias);

/// Writes `beta * x + alpha * (a @ b)` of floating matrices, none of them empty, to the contiguous `target`. That may
/// be `x`, but shares no memory with `a` or `b`.
void write_affine(const Array& target, const Array& a, const Array& b, const Array& x, double alpha, double beta);

}  // namespace plait::fusion
