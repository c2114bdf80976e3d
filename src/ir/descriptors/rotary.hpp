#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// A rotary embedding, in the dtype and the shape of `x`. `cos` and `sin` have an element for each pair of features
/// that turns, and their other dimensions broadcast to those of `x`.
struct Rotation {
  bool is_interleaved;
  Operand x = {}, cos = {}, sin = {};

  static constexpr const char* kName = "rotary_embedding";
  static constexpr std::array kInputs{&Rotation::x, &Rotation::cos, &Rotation::sin};
};

}  // namespace plait::ir
