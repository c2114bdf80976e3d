#pragma once

// For floating points `a[..., n, width]` and `b[..., m, width]` with equal batch dimensions. Results have their compute
// type.

#include "ir/kernel.hpp"

namespace plait::ir {

/// The `[..., n, m]` distances in the p-norm, summed from the differences.
struct Distances {
  double p;
  Operand a = {}, b = {};

  static constexpr const char* kName = "distances";
  static constexpr std::array kInputs{&Distances::a, &Distances::b};
};

/// For each point of `a`, the sum of its differences from the points of `b`, times `weights[..., n, m]`, or if
/// `is_transposed` times `weights[..., m, n]`. A backend decides by the sizes alone, and alike for `b` and `a`.
struct WeightedGaps {
  bool is_transposed;
  Operand a = {}, b = {}, weights = {};

  static constexpr const char* kName = "weighted_gaps";
  static constexpr std::array kInputs{&WeightedGaps::a, &WeightedGaps::b, &WeightedGaps::weights};
};

}  // namespace plait::ir
