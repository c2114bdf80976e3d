#pragma once

#include <plait/tensor.hpp>

#include "core/layout.hpp"

namespace plait {

/// Which element of a table goes with each index of `shape`.
struct Picks {
  static constexpr int64_t kIndexed = -1;

  const char* operation;
  Shape shape;
  /// For each dimension of the table, the dimension of `shape` that it follows, or `kIndexed`.
  Shape follows;
  /// For each indexed dimension in turn: int64, broadcast to `shape`.
  InlineVector<Tensor, 2> indices;
  /// Whether a negative index counts from the end.
  bool wraps;

  // As the input of a primitive, it is its indices.
  const Tensor* begin() const { return indices.begin(); }
  const Tensor* end() const { return indices.end(); }
};

}  // namespace plait
