#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "backends/cpu/jit/jit.hpp"
#include "backends/cpu/samples.hpp"
#include "ir/program.hpp"

namespace plait::cpu::test {

/// How an operand lies in memory. An output is never `broadcast` or `uniform`.
enum class Lie : std::uint8_t { dense, padded, stepped, reversed, permuted, broadcast, uniform };

enum class Numbers : std::uint8_t {
  awkward,  // the dtype's edges, small numbers and random bits
  whole,    // -3 to 3, whose sums are exact in any order
  signs,    // 1 and -1, whose products are
  real,     // between 0 and 1
};

/// A Program that owns its memory, which has guards at both ends and is filled from a seed.
class Case {
 public:
  Case(const Shape& shape, std::uint64_t seed, DimSet reduced = 0);

  Access operand(DType dtype, Lie lie = Lie::dense, Numbers numbers = Numbers::awkward);
  std::uint8_t input(DType dtype, Lie lie = Lie::dense, Numbers numbers = Numbers::awkward);
  Access output(std::uint8_t step, Lie lie = Lie::dense);
  /// Returns where the results go.
  const void* reduce(Reduce kind, std::uint8_t step, DType dtype);

  /// A number in [0, count).
  int64_t pick(int64_t count) { return static_cast<int64_t>(random_() % count); }
  Lie any_lie() { return static_cast<Lie>(pick(7)); }
  Lie any_output_lie() { return static_cast<Lie>(pick(5)); }

  /// Runs the Program on the CPU backend.
  void run() const;
  /// Expects all of the memory to end as the reference leaves it, on every SIMD target. All NaNs count as one, and the
  /// two zeros do if the Program reduces, or takes a minimum or a maximum. Generated loops, which are tried at every
  /// size, have to match the precompiled ones in their zeros too.
  void check();

  Program program;

 private:
  struct Block {
    DType dtype;
    std::vector<char> bytes;
  };

  /// Returns the first element after the guard.
  void* allocate(DType dtype, int64_t count, Numbers numbers);
  Scalar number(DType dtype, Numbers numbers);
  void expect_memory(const std::vector<Block>& expected, bool either_zero) const;

  std::mt19937_64 random_;
  std::vector<Block> blocks_;
};

/// Sets the size from which loops are generated, until the end of the scope.
class GenerateFrom {
 public:
  explicit GenerateFrom(int64_t elements) : before_(jit::least_elements().exchange(elements)) {}
  ~GenerateFrom() { jit::least_elements() = before_; }

 private:
  int64_t before_;
};

}  // namespace plait::cpu::test
