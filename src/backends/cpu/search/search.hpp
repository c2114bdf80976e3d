#pragma once

// Bisection, in the order of a Sort.

#include "ir/backend.hpp"

namespace plait::cpu {

/// For each of the dense `[rows, count]` values, how many elements lie before it in its row of the dense, ascending
/// `[rows, length]` sequence. No size is 0.
struct Search {
  int64_t rows, length, count;
  DType dtype;
  /// Whether equal elements lie before a value.
  bool right;
  const void* sequence;
  const void* values;
  int64_t* places;
};
void search(const Search& search);

}  // namespace plait::cpu
