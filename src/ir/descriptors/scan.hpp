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

}  // namespace plait::ir
