#pragma once

#include <cstdint>

#include <plait/dtype.hpp>

namespace plait::cpu {

/// Dense `[rows, length]` arrays of one floating dtype, with at least one element.
struct Factors {
  std::int64_t rows, length;
  DType dtype;
  /// Whether `gradient` is that of every running product of a row. If not, it is `[rows]`, for the last alone.
  bool is_running;
  const void* factors;
  const void* gradient;
  void* out;
};

/// The gradient of each factor, in float64 and in two passes over each row. Zeros are no special case.
void product_gradient(const Factors& work);

}  // namespace plait::cpu
