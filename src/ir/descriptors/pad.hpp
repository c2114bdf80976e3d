#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// `length` places of a result from `to` on, which are those of the input from `from` on, `step` apart.
struct PlaceRun {
  int64_t to, length, from, step;
};

/// Padding that is taken from `x` itself. The runs cover the result's last three dimensions, which the two may lack.
struct Extension {
  std::array<std::span<const PlaceRun>, 3> runs;
  Operand x = {};

  static constexpr const char* kName = "extension";
  static constexpr std::array kInputs{&Extension::x};
};

}  // namespace plait::ir
