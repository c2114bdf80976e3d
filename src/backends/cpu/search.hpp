#pragma once

// Finding elements by their order, which is that of a Sort.

#include "kernel/backend.hpp"

namespace plait::cpu {

/// Writes only the first `count` of each sorted row, at least one, so the results are `[rows, count]`.
void sort_first(const Sort& sort, int64_t count);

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
