#pragma once

// Products that add as they store their sums, and so round once. All operands have one dtype. A plain Product is a
// method of every Backend.

#include "ir/kernel.hpp"

namespace plait::ir {

/// `a @ b + bias`, for `a[..., k]` of one dimension or more, `b[k, n]` and `bias[n]`, which may be left out. Beside an
/// `a` of float32, the other two may be in half precision.
struct BiasedProduct {
  /// Whether `b` is a layer's weight, and whether it is likely to be used again unchanged, as in inference. The second
  /// changes no bit of the result.
  bool is_layer = false, reuses_weight = false;
  Operand a = {}, b = {}, bias = {};

  static constexpr const char* kName = "biased_product";
  static constexpr std::array kInputs{&BiasedProduct::a, &BiasedProduct::b, &BiasedProduct::bias};
};

/// `beta * x + alpha * (a @ b)` of matrices, where `x` broadcasts, and a `beta` of 0 drops it, NaN and all. If there is
/// a `target`, that is written in place of a result. It is row-major, and may be `x`, but shares no memory with `a` or
/// `b`.
struct AddedProduct {
  double alpha, beta;
  Operand a = {}, b = {}, x = {}, target = {};

  static constexpr const char* kName = "added_product";
  static constexpr std::array kInputs{&AddedProduct::a, &AddedProduct::b, &AddedProduct::x, &AddedProduct::target};
};

}  // namespace plait::ir
