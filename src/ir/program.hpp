#pragma once

#include <array>
#include <cstdint>

#include "core/dtypes.hpp"
#include "core/layout.hpp"
#include "ir/op.hpp"

namespace plait {

/// How a kernel reaches a tensor: element `i...` lies `offset + sum(i * strides)` elements into `memory`. That is
/// an address on the CPU and on CUDA, and elsewhere a handle from `Backend::allocate` that allows no arithmetic.
struct Access {
  void* memory = nullptr;
  DType dtype = float32;
  int64_t offset = 0;
  Shape strides;
};

/// A number in the compute type of the step that reads it.
union Constant {
  std::int32_t i32;
  std::int64_t i64;
  std::uint64_t u64;
  float f32;
  double f64;
};

Constant make_constant(DType compute, Scalar value);

/// One scalar operation. Its operands are earlier steps that share one compute type, which is also that of `dtype`
/// (casts, comparisons and the condition of `where` aside). It works in that type, then rounds or wraps the result to
/// `dtype` if that is narrower; for bool, to whether it is non-zero.
struct Step {
  Op op;
  DType dtype;
  std::array<std::uint8_t, 3> args;
};

/// Stores a step, whose dtype is that of `target`.
struct Output {
  Access target;
  std::uint8_t step;
};

/// Folds a step over the Program's `reduced` dimensions, in the step's compute type, and stores the results densely
/// from the start of `memory`, cast to `dtype` (int64 for the `arg` kinds).
struct Reduction {
  Reduce kind;
  std::uint8_t step;
  DType dtype;
  void* memory;
};

/// One pass over memory: `steps` run for every index of `shape`, which has at least one element.
///
/// An output may lie exactly on an input, and then every load sees the old element. It overlaps nothing otherwise.
struct Program {
  static constexpr std::size_t kMostSteps = 250;
  static constexpr std::size_t kMostInputs = 24;
  static constexpr std::size_t kMostOutputs = 24;

  Shape shape;
  InlineVector<Access, 4> inputs;
  InlineVector<Constant, 8> constants;
  InlineVector<Step, 32> steps;
  InlineVector<Output, 2> outputs;
  InlineVector<Reduction, 2> reductions;
  DimSet reduced = 0;

  // Each of these appends a step and returns its number.
  std::uint8_t load(Access input);
  std::uint8_t position(Access input);
  /// `dtype` is a compute type or bool.
  std::uint8_t constant(DType dtype, Scalar value);
  std::uint8_t apply(Op op, DType dtype, std::uint8_t a, std::uint8_t b = 0, std::uint8_t c = 0);

  /// Applies `merge_dimensions` to every input and output. The rank may become 0.
  void merge_dimensions();
};

}  // namespace plait
