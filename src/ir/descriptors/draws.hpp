#pragma once

// Draws that take as many random numbers as they need. ir/draws.hpp has the methods.

#include "ir/kernel.hpp"

namespace plait::ir {

enum class Law : std::uint8_t { gamma, log_gamma, poisson, binomial };

/// One draw for each of the random int64 `keys`. The parameters have their shape, and float32 or float64 as the result
/// does. Only the binomial law has a second one.
struct Draws {
  Law law;
  Operand keys = {}, first = {}, second = {};

  static constexpr const char* kName = "draws";
  static constexpr std::array kInputs{&Draws::keys, &Draws::first, &Draws::second};
};

/// The derivative of the logarithm of a gamma draw by its concentration, at a fixed quantile. The operands are alike.
struct LogGammaSlope {
  Operand concentration = {}, log_draw = {};

  static constexpr const char* kName = "log_gamma_slope";
  static constexpr std::array kInputs{&LogGammaSlope::concentration, &LogGammaSlope::log_draw};
};

}  // namespace plait::ir
