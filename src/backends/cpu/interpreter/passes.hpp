#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/partition.hpp"
#include "ir/permute.hpp"
#include "runtime/threads.hpp"

// The two ways through a Program's elements, and what they share.

namespace plait::cpu {

void run_elementwise(Program& program);
void run_reductions(Program& program);

/// The size of the fewest pieces, of at most `most` and about equal, that `length` can be cut into. Both `most` and
/// any size short of `length` are multiples of `unit`.
constexpr int64_t even_piece(int64_t length, int64_t most, int64_t unit) {
  return length <= most ? length : round_up(divide_up(length, divide_up(length, most)), unit);
}

/// Makes dimension `order[d]` the `d`th, forgets which are reduced, and merges all that then can be.
inline void rearrange(Program& program, std::span<const std::uint8_t> order) {
  if (!std::is_sorted(order.begin(), order.end())) permute_dimensions(program, order);
  program.reduced = 0;
  if (program.shape.size() > 1) program.merge_dimensions();
}

/// Calls `f(begin, end)` on ranges that cover `units` units of work, on several threads if that pays. In all they hold
/// `elements` elements, each costing `cost` as Plan counts it.
template <class F>
void share_work(int64_t units, int64_t elements, int cost, const F& f) {
  // About 5 microseconds of work. Less than two of these is done before another thread has started on it.
  constexpr int64_t kTaskCost = 96 * 1024;
  // Enough for a thread that starts late, or is interrupted, to be covered by the others.
  constexpr int64_t kTasksPerThread = 8;
  if (elements < kSmallElements) return f(0, units);
  const int64_t threads = thread_count();
  int64_t tasks = std::min({units, elements / divide_up(kTaskCost, cost), kTasksPerThread * threads});
  if (tasks < 2 || threads == 1) return f(0, units);
  if (tasks > threads) tasks -= tasks % threads;
  const int64_t each = units / tasks;
  const int64_t extra = units % tasks;
  parallel_for(tasks, [&](int64_t task) {
    const int64_t begin = task * each + std::min(task, extra);
    f(begin, begin + each + (task < extra));
  });
}

}  // namespace plait::cpu
