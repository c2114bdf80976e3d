#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::gemm {

/// What a plan depends on: `batch` products of [m, k] by [k, n].
struct Problem {
  int64_t batch, m, n, k;
  int64_t a_row, a_col, b_row, b_col;
  /// Of `a` and the result, and of `b`, which may be half precision beside float32.
  int64_t element_size, b_size = element_size;
  bool has_addend = false;
  /// Whether the sums must have the bits that they get once `b` has been packed and kept.
  bool is_as_packed = false;

  int64_t sum_size() const { return widens() ? 4 : element_size; }
  bool widens() const { return element_size < 4; }
  bool widens_b() const { return b_size < 4; }
  /// Whether finished sums wait in working memory, instead of being summed where they are to lie.
  bool stages_sums() const { return widens() || has_addend; }
};

/// Working memory up to this size lies on each thread's stack. Small operands never need more.
inline constexpr int64_t kStackBytes = 40 << 10;

/// How a product is cut up. A task is `rows` by `cols` of one result, over one of `parts` stretches of k. It takes
/// `depth` of k at a time: it packs that much of b, which then stays in L2 while strips of a pass through L1.
/// Tasks share nothing, so threads never wait for each other.
///
/// Only `dots`, `depth` and `parts` affect rounding, and they do not depend on the thread count.
struct Plan {
  bool dots;
  bool pack_a, pack_b;
  int64_t depth, parts;
  int64_t rows, cols;
  int64_t strip_rows;  // of a, given to the kernel at a time
  int workers;

  // One worker's memory, in sums: packed a, packed b, and staged sums.
  int64_t a_scratch, b_scratch, c_scratch;
  int64_t scratch() const { return a_scratch + b_scratch + c_scratch; }

  /// The stride of packed lines of k. The padding keeps them out of each other's cache sets.
  int64_t line() const { return depth + kMostLanes; }
};

/// How much of k to take when `left` remains. Evening out the last two steps keeps dots at kMostLanes or more.
inline int64_t next_depth(int64_t left, int64_t depth) {
  if (left <= depth) return left;
  return left >= 2 * depth ? depth : std::min(round_up(left / 2, kMostLanes), depth);
}

inline bool fits_stack(const Problem& problem, const Plan& plan) {
  return plan.scratch() * problem.sum_size() <= kStackBytes;
}

/// How many threads the product deserves.
int workers_for(const Problem& problem);

Plan make_plan(const Problem& problem, Geometry geometry);

}  // namespace plait::cpu::gemm
