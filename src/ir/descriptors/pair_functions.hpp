#pragma once

// Functions of two numbers whose loops run for as long as each pair needs. The operands and the result are alike.

#include "ir/kernel.hpp"

namespace plait::ir {

/// Of float32 or float64. ir/incomplete_gamma.hpp has the method.
struct GammaShare {
  bool is_upper;
  double tolerance;
  Operand a = {}, x = {};

  static constexpr const char* kName = "gamma_share";
  static constexpr std::array kInputs{&GammaShare::a, &GammaShare::x};
};

/// The greatest common divisor of integers. The size of the least one wraps.
struct CommonDivisor {
  Operand a = {}, b = {};

  static constexpr const char* kName = "common_divisor";
  static constexpr std::array kInputs{&CommonDivisor::a, &CommonDivisor::b};
};

}  // namespace plait::ir
