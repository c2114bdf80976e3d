#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// A write to the picked elements of `table`, besides those of `Backend::scatter`. It has no result.
struct Scatter {
  enum class Kind : std::uint8_t {
    /// Adds each value times `factor`, a product that is first rounded to the dtype.
    add_scaled,
    multiply,
    /// Gathers, and leaves zeros. Of repeated picks the last gets the element, and the others 0.
    take_out,
    /// NaN wins in both.
    maximum,
    minimum,
  };

  Kind kind;
  double factor = 1;
  /// Null until the kernel runs. It reaches the table, which must be taken as it lies.
  const Selection* selection = nullptr;
  Operand table = {};

  static constexpr const char* kName = "scatter";
  static constexpr bool kTakesEmpty = true;
  static constexpr std::array kInputs{&Scatter::table};
};

}  // namespace plait::ir
