#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// The gradient of the floating `factors`, given that of the running products along their last dimension or else, with
/// one element for each row, of the whole products. Zeros are no special case.
struct ProductGradient {
  bool is_running;
  Operand factors = {}, gradient = {};

  static constexpr const char* kName = "product_gradient";
  static constexpr std::array kInputs{&ProductGradient::factors, &ProductGradient::gradient};
};

/// Along `dim`, the largest or least element so far, and its int64 place. NaN wins, and so does the last of ties.
struct RunningExtremes {
  bool is_max;
  std::size_t dim;
  Operand x = {};

  static constexpr const char* kName = "running_extremes";
  static constexpr std::array kInputs{&RunningExtremes::x};
};

/// Along `dim`, `log(cumsum(exp(x)))` without overflow or underflow, for float32 or float64.
struct RunningLogSums {
  std::size_t dim;
  Operand x = {};

  static constexpr const char* kName = "running_log_sums";
  static constexpr std::array kInputs{&RunningLogSums::x};
};

}  // namespace plait::ir
