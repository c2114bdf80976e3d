#pragma once

// The small path: the one header of the CPU backend that higher layers include. With this shortcut and the loops of
// `kernels()`, a small operation is spared the cost of a Program, and gets the same bits as from one.

#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {

/// A reduction of each row of the dense `[rows, length]`, which has from 1 to kSmallElements elements of `dtype`. They
/// are cast to `accumulator` first, and the results to `result`.
struct DenseFold {
  Reduce kind;
  DType dtype, accumulator, result;
  int64_t rows, length;
};

/// Returns false if that takes more than one loop.
bool reduce_dense(const DenseFold& fold, const void* in, void* out) noexcept;

}  // namespace plait::cpu
