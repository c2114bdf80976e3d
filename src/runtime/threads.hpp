#pragma once

#include <cstddef>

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

}  // namespace plait
