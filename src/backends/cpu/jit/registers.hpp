#pragma once

#include "backends/cpu/jit/jit.hpp"

namespace plait::cpu::jit {

/// Whether a step has the same value all along a row.
inline bool is_fixed(const Step& step) { return step.op == Op::constant || step.memory == Memory::column; }

/// Where the values of a Recipe live. Nothing is spilled: a Recipe that does not fit is cut in two by its maker.
struct Registers {
  Registers(Recipe recipe, int available);

  /// How many vectors go through the steps side by side, to hide their latency: 4, 2 or 1, or 0 if not even one fits.
  int copies = 0;
  /// The values that are fixed along a row. Each has a slot on the stack.
  int fixed = 0;
  /// By step: the first of its `copies` registers. A fixed value has one, or -1 if none was left.
  std::array<int, kMostSteps> first;
  /// By step, for fixed values.
  std::array<int, kMostSteps> slot;
};

}  // namespace plait::cpu::jit
