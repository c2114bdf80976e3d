#include "backends/cpu/matmul/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "backends/cpu/partition.hpp"

namespace plait::cpu::gemm {
namespace {

constexpr int64_t kL1Bytes = 32 << 10;
// Half of a small L2, leaving room for a and the results on their way through.
constexpr int64_t kPackedBytes = 256 << 10;
constexpr int64_t kLeastDepth = 4 * kMostLanes;
// Enough rows that a transposed a is read in whole cache lines.
constexpr int64_t kStripRows = 8 * kTileRows;
// By this height, packing b again for the next task costs under 1%.
constexpr int64_t kMostRows = 180 * kTileRows;

// Costs, in float32 multiply-adds: of reading or packing an element, and of a cache line that two tasks both write.
constexpr int64_t kMoveCost = 8;
constexpr int64_t kSeamCost = 2000;
// About 5 us. With less, bringing the operands to another core loses what the core gains.
constexpr int64_t kWorkPerThread = 300'000;

bool has_small_operands(const Problem& p) { return std::max(p.m, p.n) * static_cast<double>(p.k) < kSmallElements; }

/// Compares the two kernels by rough cycles per step of k, at two multiply-adds a cycle.
bool prefers_dots(const Problem& p, Geometry geometry) {
  if (p.k < 2 * kMostLanes) return false;
  if (p.m == 1 && p.n == 1) return true;
  constexpr double kPack = 0.3;      // an element
  constexpr double kDotStep = 0.6;   // a vector; loads hold it back a little
  constexpr double kSumOfLanes = 4;  // a result
  const double m = p.m, n = p.n;
  const double vectors = std::max<int64_t>(divide_up(p.n, geometry.lanes), p.n == geometry.lanes ? 1 : 2);
  const double tiles = m * vectors / 2 + (p.b_col == 1 ? 0 : n * kPack) + (p.a_col == 1 ? 0 : m * kPack);
  const double dots = m * n * (kDotStep / geometry.lanes + kSumOfLanes / p.k) + (p.b_row == 1 ? 0 : n * kPack) +
                      (p.a_col == 1 ? 0 : m * kPack);
  return dots < tiles;
}

/// Each lane of a dot product sums only its share of this. Narrower vectors than 32 bytes take less, so that their
/// chains of roundings are no longer.
int64_t dot_depth(int64_t vector_bytes) { return 64 * std::min<int64_t>(vector_bytes, 32); }

void choose_method(const Problem& p, Geometry geometry, Plan& plan) {
  plan.dots = !p.is_as_packed && prefers_dots(p, geometry);
  if (plan.dots) {
    plan.pack_a = p.widens() || p.a_col != 1;
    plan.pack_b = p.b_row != 1;
    // One row leaves more room in L1, and a lone result is summed in four chains.
    plan.depth = dot_depth(geometry.lanes * p.sum_size()) * (p.m > 1 ? 1 : p.n > 1 ? 2 : 8);
    return;
  }
  const auto fits_l1 = [&](int64_t stride) {
    return std::abs(stride) * std::min(p.k, plan.depth) <= kL1Bytes / p.sum_size();
  };
  plan.depth = kTileDepth;
  const bool far_rows = p.b_col == 1 && !fits_l1(p.b_row);
  // Few rows of a cannot repay a deep block. They take b from memory in as few streams as the prefetcher can follow.
  const bool streams = far_rows && p.m <= 2 * kTileRows && !p.is_as_packed;
  if (streams) plan.depth = p.m <= 4 ? 8 : 16;
  // Each row of a would widen b again.
  const bool widens_ahead = p.widens_b() && (p.m > 4 || p.n < geometry.lanes);
  plan.pack_b = widens_ahead || p.b_col != 1 || (far_rows && !streams);
  // The kernel that widens b in registers takes only dense rows of a.
  plan.pack_a = p.widens() || (p.a_col != 1 && (p.widens_b() || !fits_l1(p.a_col)));
}

/// A few results of long sums are shared out along k, which also makes them more accurate.
int64_t choose_parts(const Problem& p, const Plan& plan) {
  constexpr int64_t kFewResults = 8192;
  constexpr int64_t kMostParts = 256;
  constexpr int64_t kMostPartialSums = 1 << 20;
  const int64_t results = p.batch * p.m * p.n;
  if (results > kFewResults || has_small_operands(p) || p.is_as_packed) return 1;
  // A part must dwarf both the adding of its results and the cost of a task.
  const int64_t least_depth =
      std::max({plan.depth, kTileDepth, 16 * std::min(p.m, p.n), 2 * kSmallElements / std::max(p.m, p.n)});
  const int64_t parts = std::min({p.k / least_depth, kMostParts, kMostPartialSums / results});
  return std::bit_floor(static_cast<std::uint64_t>(parts | 1));
}

void size_scratch(const Problem& p, Geometry geometry, Plan& plan) {
  const int64_t packed_cols = plan.dots ? plan.cols : round_up(plan.cols, geometry.panel);
  plan.a_scratch = plan.pack_a ? std::min(plan.strip_rows, plan.rows) * plan.line() : 0;
  plan.b_scratch = plan.pack_b ? packed_cols * plan.line() : 0;
  plan.c_scratch = p.stages_sums() ? round_up(plan.rows * plan.cols, kMostLanes) : 0;
}

/// The largest tasks that suit the caches.
void choose_blocks(const Problem& p, Geometry geometry, Plan& plan) {
  plan.depth = std::min(plan.depth, round_up(p.k, kMostLanes));
  plan.strip_rows = plan.pack_a || plan.dots ? kStripRows : kMostRows;
  plan.rows = std::min(p.m, p.stages_sums() ? 5 * kStripRows : kMostRows);
  // Staged sums need a place too, so such tasks are kept smaller.
  const int64_t column_bytes = std::max(plan.depth, p.stages_sums() ? plan.rows : 0) * p.sum_size();
  const int64_t panels = kPackedBytes / (column_bytes * geometry.panel);
  plan.cols = std::min(p.n, std::max<int64_t>(panels, 1) * geometry.panel);
  // With one strip and nothing to pack, no part of b is read twice.
  if (plan.dots && !plan.pack_b && !p.stages_sums() && p.m <= plan.strip_rows) plan.cols = p.n;
  size_scratch(p, geometry, plan);
}

/// At the last, with one panel of kLeastDepth, every geometry fits.
void shrink_to_stack(const Problem& p, Geometry geometry, Plan& plan) {
  plan.strip_rows = 2 * kTileRows;
  if (p.stages_sums()) plan.rows = std::min(p.m, 4 * kTileRows);
  for (size_scratch(p, geometry, plan); !fits_stack(p, plan); size_scratch(p, geometry, plan)) {
    if (plan.cols > geometry.panel) {
      plan.cols = round_up(plan.cols / 2, geometry.panel);
    } else {
      plan.depth = std::max(round_up(plan.depth / 2, kMostLanes), kLeastDepth);
    }
  }
}

/// Shrinks the tasks so that they divide evenly among the workers, in the way that moves the least data.
void share_out(const Problem& p, Geometry geometry, Plan& plan) {
  const int64_t fewest_down = divide_up(p.m, plan.rows), fewest_across = divide_up(p.n, plan.cols);
  const int64_t items = p.batch * plan.parts;
  double best = std::numeric_limits<double>::infinity();
  for (int64_t across = fewest_across; across < fewest_across + plan.workers; ++across) {
    const int64_t cols = std::min(p.n, round_up(divide_up(p.n, across), geometry.panel));
    const int64_t columns_of_tasks = items * divide_up(p.n, cols);
    const int64_t even = round_up(fewest_down, plan.workers / std::gcd<int64_t>(plan.workers, columns_of_tasks));
    for (const int64_t down : {fewest_down, even}) {
      const int64_t rows = std::min(p.m, round_up(divide_up(p.m, down), kTileRows));
      const double rounds = divide_up(columns_of_tasks * divide_up(p.m, rows), plan.workers);
      const double seams = cols < p.n ? static_cast<double>(kSeamCost) * rows / p.k : 0;
      const double time = rounds * (rows * cols + kMoveCost * (rows + cols) + seams);
      if (time >= best) continue;
      best = time;
      plan.rows = rows;
      plan.cols = cols;
    }
  }
  size_scratch(p, geometry, plan);
}

}  // namespace

int workers_for(const Problem& p) {
  const double m = p.m, n = p.n, k = p.k;
  const double work = p.batch * (m * n * k + kMoveCost * (m * k + k * n + m * n)) * p.sum_size() / sizeof(float);
  return cpu::workers_for(work, kWorkPerThread);
}

Plan make_plan(const Problem& p, Geometry geometry) {
  Plan plan{};
  choose_method(p, geometry, plan);
  plan.parts = choose_parts(p, plan);
  choose_blocks(p, geometry, plan);
  if (has_small_operands(p) && !fits_stack(p, plan)) shrink_to_stack(p, geometry, plan);
  plan.workers = workers_for(p);
  if (plan.workers > 1) share_out(p, geometry, plan);
  return plan;
}

}  // namespace plait::cpu::gemm
