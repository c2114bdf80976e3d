#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// Along the last dimension. The result is like `x`.
struct Softmax {
  bool is_log;
  /// Whether a row that is all -infinity gets weights of zero, instead of NaN.
  bool allows_empty_rows;
  Operand x = {};

  static constexpr const char* kName = "softmax";
  static constexpr std::array kInputs{&Softmax::x};
};

/// The gradient of the input of the Softmax that gave `y`.
struct SoftmaxGradient {
  bool is_log;
  Operand y = {}, gradient = {};

  static constexpr const char* kName = "softmax_gradient";
  static constexpr std::array kInputs{&SoftmaxGradient::y, &SoftmaxGradient::gradient};
};

}  // namespace plait::ir
