#pragma once

#include <cstddef>

#include "core/limits.hpp"
#include "ir/backend.hpp"
#include "runtime/threads.hpp"

namespace plait::cpu {

/// Never destroyed, so that tensors with static lifetime can be freed at exit.
Backend& backend();

// The shortcuts below spare a small operation the cost of a Program, and give the same bits as one.

/// `out[i] = op(a[i], b[i])`; a unary operation ignores `b`. Nothing is read or written past `count` elements.
using DenseLoop = void (*)(void* out, const void* a, const void* b, std::size_t count);

/// Which operand of a DenseLoop points at a single Constant instead of an array.
enum class Splat : std::uint8_t { none, first, second };

/// The loop for operands and a result that are all `dtype`, or null if that takes more than one.
DenseLoop dense_loop(Op op, DType dtype, Splat splat) noexcept;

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
