#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "backends/cpu/jit/jit.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {

/// The number of a Value in its Plan.
using ValueId = std::uint16_t;

/// The elements of one tile, in their own dtype. A narrow one is widened by the step that reads it, and narrowing it
/// again is the rounding that the step owes.
struct Value {
  enum class Home : std::uint8_t {
    uniform,    // the same everywhere, and held once in `element`
    input,      // of a Port
    output,     // of a Port, to which its instruction writes directly
    temporary,  // in a buffer that is reused once its last reader has run
  };

  DType dtype;
  Home home;
  std::int16_t buffer = -1;  // -1 if it needs none
  std::int16_t writer = -1;  // an instruction, as is `last_reader`
  std::int16_t last_reader = -1;
  std::uint16_t readers = 0;
  std::uint8_t port = 0;  // of an input or an output
  Constant element{};
};

/// Where a Value meets memory. A tile that is contiguous there is used in place. A generated loop walks long rows
/// itself, and any other tile goes through a buffer.
struct Port {
  enum class Role : std::uint8_t {
    load,
    snapshot,  // a load that is never used in place, because an output overwrites it while it is still needed
    panel,     // a transposed load, of which several tiles' worth are gathered at a time
    position,
    store,
  };

  const Access* access;
  std::byte* first;  // the element whose indices are all 0
  ValueId value;
  std::uint8_t element_size;
  Role role;
  bool dense;               // every tile is in place
  bool overwrites = false;  // a store that lies on a load
  bool streamed = false;    // a store that passes the caches by
};

struct Instruction {
  enum class Kind : std::uint8_t { map, ternary, copy, fill, generated, skip };

  Kind kind;
  Op op;
  ValueId out;
  std::array<ValueId, 3> operands;  // unused ones repeat the first
  union {
    DenseLoop map;
    TernaryLoop ternary;
    CopyLoop fill;
    std::size_t generated;  // its place in the Plan's list, which has its operands and results
  };
};

/// A run of instructions as one generated loop.
struct Generated {
  struct Operand {
    const Port* walked;  // null if the loop takes the value's tile
    ValueId value;
    bool written;
  };

  jit::Loop loop;
  /// Whether any operand is walked.
  bool by_rows;
  InlineVector<Operand, 8> operands;
  InlineVector<Constant, 12> constants;
};

/// A Program turned into calls of loops. It lives on the stack, and is shared by the threads that run it.
struct Plan {
  /// Tiles are never shorter than a block of a sum.
  static constexpr int64_t kShortestTile = kBlock;
  /// A panel is as many rows as a cache line has elements, if they fit in this.
  static constexpr std::size_t kPanelBytes = 64 * 1024;
  // A step makes at most three conversions and an operation, and an output one instruction more.
  static constexpr std::size_t kMostValues = 4 * Program::kMostSteps + 2 * Program::kMostOutputs;

  /// `program` has had its dimensions arranged, and outlives the Plan. With `narrowed`, Evaluators will see only part
  /// of the last dimension.
  explicit Plan(const Program& program, bool narrowed = false);

  /// An Evaluator's scratch holds the buffers, the panels and then an address for each value.
  std::size_t buffer_space() const { return buffers * buffer_bytes + panels * kPanelBytes; }
  std::size_t scratch_bytes() const { return buffer_space() + values.size() * sizeof(void*); }

  const Program& program;
  const Kernels& loops;
  bool narrowed;
  /// Whether its one reduction sums the squares of what it folds.
  bool folds_squares = false;
  int64_t elements;
  /// The most elements in a tile: a power of two.
  int64_t tile = 0;
  /// Roughly, the processor's cycles for one vector of elements.
  int cost = 0;
  /// The instructions that are not skipped.
  int calls = 0;
  /// Whether its operands are too large to be in a cache, or to stay in one.
  bool exceeds_caches = false;
  bool prefetches = false;
  int buffers = 0;
  int panels = 0;
  std::size_t buffer_bytes = 0;

  InlineVector<Port, Program::kMostInputs + Program::kMostOutputs> ports;
  /// What each of the Program's reductions folds: widened, unless a kernel takes its own dtype.
  InlineVector<ValueId, Program::kMostSteps> folded;
  InlineVector<Instruction, kMostValues> code;
  InlineVector<Value, kMostValues> values;
  InlineVector<Generated, 4> generated;
};

/// How many elements the trailing dimensions that `strides` walks densely have.
inline int64_t dense_run(std::span<const int64_t> shape, const Shape& strides) {
  int64_t run = 1;
  for (std::size_t d = shape.size(); d-- > 0 && (strides[d] == run || shape[d] == 1);) run *= shape[d];
  return run;
}

/// Whether `access` is contiguous along the last dimension but one, and takes steps along the last.
inline bool is_transposed(const Access& access) {
  const std::size_t rank = access.strides.size();
  return rank >= 2 && access.strides[rank - 2] == 1 && std::abs(access.strides[rank - 1]) > 1;
}

inline std::byte* first_element(const Access& access) {
  return static_cast<std::byte*>(access.memory) + access.offset * static_cast<int64_t>(element_size(access.dtype));
}

/// Turns the Program's steps into `plan`'s ports, values and code.
void lower(Plan& plan);
/// Joins arithmetic instructions two by two, where the first has no other reader.
void pair_up(Plan& plan);
/// Replaces runs of cheap instructions by generated loops. Ports have their roles, and values their last readers.
void generate(Plan& plan);

}  // namespace plait::cpu
