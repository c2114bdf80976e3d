#include "backends/cpu/threads.hpp"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "backends/cpu/cpu.hpp"

namespace plait::cpu {
namespace {

// pthreadpool waits for ever for a thread that the system refuses to start, so an absurd count is not passed on.
constexpr int kMostThreads = 1024;

// None of this is destroyed at exit, when another thread may still be working.
std::atomic<int> wanted_threads{0};  // 0 until first asked for
std::atomic<bool> busy{false};
pthreadpool_t pool = nullptr;  // belongs to whoever set `busy`

int usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

// A child has none of the pool's threads, so even destroying the pool would wait for ever.
void abandon_pool() {
  pool = nullptr;
  busy.store(false);
}

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_pool);

struct Job {
  void (*call)(const void* context, std::size_t task);
  const void* context;
};

void run_task(void* job, std::size_t task) {
  const auto& [call, context] = *static_cast<const Job*>(job);
  call(context, task);
}

}  // namespace

int thread_count() {
  int count = wanted_threads.load(std::memory_order_relaxed);
  if (count != 0) return count;
  const int usable = usable_processors();
  return wanted_threads.compare_exchange_strong(count, usable) ? usable : count;
}

void set_thread_count(int count) { wanted_threads.store(count); }

void parallel_for(std::size_t tasks, void (*call)(const void* context, std::size_t task), const void* context) {
  const std::size_t threads = std::min(thread_count(), kMostThreads);
  if (tasks < 2 || threads == 1 || busy.load(std::memory_order_relaxed) ||
      busy.exchange(true, std::memory_order_acquire)) {
    for (std::size_t task = 0; task < tasks; ++task) call(context, task);
    return;
  }
  // A null pool, which is also what a failed creation gives, counts one thread and runs tasks on the caller's.
  if (pthreadpool_get_threads_count(pool) != threads) {
    pthreadpool_destroy(pool);
    pool = pthreadpool_create(threads);
  }
  Job job{call, context};
  pthreadpool_parallelize_1d(pool, run_task, &job, tasks, 0);
  busy.store(false, std::memory_order_release);
}

}  // namespace plait::cpu
