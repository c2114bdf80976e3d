#pragma once

#include <cstddef>
#include <cstdint>

namespace plait {

int thread_count();
/// `count` is at least 1.
void set_thread_count(int count);

void parallel_for(std::size_t tasks, void (*call)(const void* context, std::size_t task), const void* context);

/// Calls `f(task)` for each task in [0, tasks) and returns when all are done. With one task, or when the pool is busy
/// (as it is inside a task), they run on the calling thread. `f` must not throw.
template <class F>
void parallel_for(std::size_t tasks, const F& f) {
  if (tasks == 1) return f(0);
  parallel_for(
      tasks, [](const void* context, std::size_t task) { (*static_cast<const F*>(context))(task); }, &f);
}

/// Has workers bring this memory into the caches while they have nothing else to do, until they are told of other. It
/// is a guess at what will be read next, and need not even be mapped.
void prefetch_when_idle(const void* memory, std::size_t bytes) noexcept;

/// Covers [0, count) with calls on `workers` threads. Those that have the same `worker` never overlap in time.
using RangeCall = void (*)(const void* context, int worker, std::int64_t begin, std::int64_t end);
void share_ranges(int workers, std::int64_t count, RangeCall call, const void* context);

}  // namespace plait
