#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/program.hpp"

// Turns a run of cheap steps into one loop of machine code, which keeps their values in registers. Every step is one
// whose result IEEE 754 fixes, so the loop has the bits of the precompiled ones.

namespace plait::cpu::jit {

/// How a step meets memory. Each that does takes the loop's next Rows.
enum class Memory : std::uint8_t {
  none,
  array,      // a load reads a row's elements, and any other step writes them
  alternate,  // a load of every second float32
  column,     // a load of one element for each row
  in_place,   // a write that may lie on a load
  streamed,   // a write that passes the caches by; call `finish_streaming` before another thread reads it
};

/// As a Program's step, but each conversion is a step of its own, and a `constant` takes the loop's next Constant.
struct Step {
  Op op;
  DType dtype;
  std::array<std::uint8_t, 3> args;  // unused ones repeat the first
  Memory memory;
};

inline constexpr std::size_t kMostSteps = 255;
/// Of steps that meet memory.
inline constexpr std::size_t kMostRows = 24;

using Recipe = std::span<const Step>;

struct Rows {
  std::byte* first;
  int64_t pitch;  // in bytes
};

/// Runs on a block of at least one row and column, and leaves `operands` changed.
using Loop = void (*)(Rows* operands, int64_t rows, int64_t columns, const Constant* constants);

/// The lanes that a step needs. All those of a Recipe have to agree.
enum class Lanes : std::uint8_t { unsupported, any, of_32_bits, of_64_bits };

/// `from` is the dtype of the step's second operand, or of its only one.
Lanes lanes_for(Op op, DType from, DType to);

/// Programs with fewer elements are left to the interpreter. It is out of reach if the environment has PLAIT_JIT=0, and
/// once the system has refused to run generated code.
std::atomic<int64_t>& least_elements();

/// The loop for `recipe`, which is made once and kept. Null if it needs more registers than there are, or if no more
/// loops can be kept.
Loop loop_for(Recipe recipe);

void finish_streaming();

}  // namespace plait::cpu::jit
