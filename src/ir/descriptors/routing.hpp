#pragma once

// Route `i` takes row `from[i]` of a floating matrix to row `to[i]` of the result. Both are vectors of int64, and `to`
// is in range. A kernel returns false if `from` is not.

#include "ir/kernel.hpp"

namespace plait::ir {

/// The sum of the rows that arrive, each times its one of the optional `factors`.
struct RoutedSums {
  Operand table = {}, from = {}, to = {}, factors = {};

  static constexpr const char* kName = "routed_sums";
  static constexpr std::array kInputs{&RoutedSums::table, &RoutedSums::from, &RoutedSums::to, &RoutedSums::factors};
};

/// For each column, the row of the table that brings the largest element, as int64, or -1 if none arrives. NaN is the
/// largest value, and the first route wins a tie.
struct RoutedWinners {
  Operand table = {}, from = {}, to = {};

  static constexpr const char* kName = "routed_winners";
  static constexpr std::array kInputs{&RoutedWinners::table, &RoutedWinners::from, &RoutedWinners::to};
};

}  // namespace plait::ir
