#pragma once

// Ways to share a range of work among threads.

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/limits.hpp"
#include "core/rounding.hpp"
#include "ir/program.hpp"
#include "runtime/threads.hpp"

namespace plait::cpu {

/// How many threads `work` deserves, if waking one pays only for `least_each` of it or more.
inline int workers_for(double work, double least_each) {
  if (work < 2 * least_each) return 1;
  return static_cast<int>(std::min<double>(work / least_each, thread_count()));
}

/// Covers [0, count) with calls of `f(worker, begin, end)`. Calls that have the same `worker`, which is below
/// `workers`, never overlap in time, so it can select working memory. `f` must not throw.
template <class F>
void parallel_ranges(int workers, int64_t count, const F& f) {
  if (workers == 1 || count == 1) return f(0, 0, count);
  const auto call = [](const void* context, int worker, int64_t begin, int64_t end) {
    (*static_cast<const F*>(context))(worker, begin, end);
  };
  share_ranges(workers, count, call, &f);
}

/// Calls `f(part, begin, end)` on threads for `parts` even ranges that cover [0, count), always the same ones.
template <class F>
void parallel_parts(int parts, int64_t count, const F& f) {
  const auto one_part = [&](std::size_t task) {
    const int part = static_cast<int>(task);
    f(part, count * part / parts, count * (part + 1) / parts);
  };
  parallel_for(parts, one_part);
}

}  // namespace plait::cpu
