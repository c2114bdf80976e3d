#pragma once

// The small path: the one header of the CPU backend that higher layers include. With this shortcut and the loops of
// `kernels()`, a small operation is spared the cost of a Program, and gets the same bits as from one.

#include <memory>
#include <span>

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

/// A Program whose loops are chosen once, to be run on many small arrays.
class Routine;

/// The most inputs of a Routine.
inline constexpr std::size_t kRoutineInputs = 2;

/// `program` gives its step `result` from dense vectors. `numbers` says which of the Routine's inputs each of its own
/// is.
std::shared_ptr<const Routine> make_routine(Program program, std::uint8_t result, std::span<const std::size_t> numbers);
/// On dense arrays of `count` elements. Returns false if the processor's loops are no longer those it was made with.
bool run_routine(const Routine& routine, std::span<const void* const> inputs, void* out, int64_t count) noexcept;

}  // namespace plait::cpu
