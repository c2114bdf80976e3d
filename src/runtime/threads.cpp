#include "runtime/threads.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/float_mode.hpp"
#include "runtime/own_thread.hpp"

namespace plait {
namespace {

using Call = void (*)(const void* context, std::size_t task);

// Long enough to bridge the serial work between the large operations of a training step; waking takes some 50 us.
constexpr std::chrono::microseconds kSpinTime(1000);

/// Polls `done`, and between short bursts offers the processor to any thread that is waiting for one.
template <class F>
void spin_until(const F& done) {
  for (int polls = 1; !done(); ++polls)
    if (polls % 256 == 0) std::this_thread::yield();
}

struct alignas(64) Guess {
  std::atomic<const char*> start = nullptr;
  std::atomic<std::size_t> bytes = 0;
} guess;

/// One worker's part of the prefetching. The workers take pieces in turn.
class Prefetcher {
 public:
  Prefetcher(std::size_t worker, std::size_t workers) : first_(worker * kPiece), step_(workers * kPiece) {}

  /// Returns false if nothing is left.
  bool fetch_piece() {
    if (const char* start = guess.start.load(std::memory_order_relaxed); start != start_) {
      start_ = start;
      done_ = first_;
    }
    if (done_ >= guess.bytes.load(std::memory_order_relaxed)) return false;
    for (std::size_t line = 0; line < kPiece; line += 64) __builtin_prefetch(start_ + done_ + line, 0, 2);
    done_ += step_;
    return true;
  }

 private:
  /// Short enough that a job is not kept waiting.
  static constexpr std::size_t kPiece = 2048;

  const std::size_t first_, step_;
  const char* start_ = nullptr;
  std::size_t done_ = 0;
};

/// Workers that help a caller if they get a processor in time. The caller never waits for one that has not started a
/// task, so on a crowded machine the pool is no slower than one thread.
class Pool {
 public:
  explicit Pool(std::size_t threads) : shares_(threads) {
    workers_.reserve(threads);
    try {
      for (std::size_t i = 1; i < threads; ++i)
        workers_.push_back(start_thread("plait worker", [this, i] { serve(i); }));
    } catch (const std::exception&) {
      // The threads that did start take the shares of those that the system refused.
    }
  }

  ~Pool() {
    stopping_ = true;
    announce();
    for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
  }

  std::size_t threads() const { return shares_.size(); }

  void run(std::size_t tasks, Call call, const void* context) {
    call_ = call;
    context_ = context;
    float_mode_ = FloatMode::current();
    for (std::size_t i = 0; i < threads(); ++i) {
      shares_[i].next.store((tasks * i + threads() - 1) / threads(), std::memory_order_relaxed);
      shares_[i].end = (tasks * (i + 1) + threads() - 1) / threads();
    }
    gate_.store(kOpen, std::memory_order_release);
    announce();
    work(0);
    gate_ -= kOpen;
    spin_until([this] { return gate_.load(std::memory_order_acquire) == 0; });
  }

 private:
  static constexpr unsigned kOpen = 1;
  static constexpr unsigned kWorkerInside = 2;

  /// A thread starts on the same part of each job, which is then still in its cache, and goes on to the others' parts.
  struct alignas(64) Share {
    std::atomic<std::size_t> next = 0;
    std::size_t end = 0;
  };

  void work(std::size_t own) {
    for (std::size_t i = 0; i < threads(); ++i) {
      Share& share = shares_[(own + i) % threads()];
      while (share.next.load(std::memory_order_relaxed) < share.end)
        if (const std::size_t task = share.next++; task < share.end) call_(context_, task);
    }
  }

  void announce() {
    ++jobs_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    announced_.notify_all();
  }

  void await_job_after(std::uint64_t seen, Prefetcher& prefetcher) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    spin_until(
        [&] { return jobs_ != seen || (!prefetcher.fetch_piece() && std::chrono::steady_clock::now() > deadline); });
    if (jobs_ != seen) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    announced_.wait(lock, [&] { return jobs_ != seen; });
    --sleepers_;
  }

  void serve(std::size_t own) {
    Prefetcher prefetcher(own - 1, threads() - 1);
    for (std::uint64_t seen = 0;;) {
      await_job_after(seen, prefetcher);
      seen = jobs_;
      if (stopping_) return;
      unsigned gate = gate_;
      while ((gate & kOpen) != 0 && !gate_.compare_exchange_weak(gate, gate + kWorkerInside)) continue;
      if ((gate & kOpen) == 0) continue;
      float_mode_.apply();
      work(own);
      gate_ -= kWorkerInside;
    }
  }

  std::atomic<std::uint64_t> jobs_ = 0;
  /// Whether the job may be joined, plus the workers that are in it.
  std::atomic<unsigned> gate_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  Call call_ = nullptr;
  const void* context_ = nullptr;
  FloatMode float_mode_ = FloatMode::current();
  std::vector<Share> shares_;
  std::mutex mutex_;
  std::condition_variable announced_;
  std::vector<pthread_t> workers_;
};

// None of this is destroyed at exit, when another thread may still be working.
std::atomic<bool> busy{false};
Pool* pool = nullptr;  // belongs to whoever set `busy`

// A child has none of the pool's threads, so even destroying the pool would wait for ever.
void abandon_pool() {
  pool = nullptr;
  busy.store(false);
}

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_pool);

/// Makes the caller the pool's owner, unless it has one or there is no memory to build it.
bool claim_pool(std::size_t threads) {
  if (busy.load(std::memory_order_relaxed) || busy.exchange(true, std::memory_order_acquire)) return false;
  if (pool != nullptr && pool->threads() == threads) return true;
  delete std::exchange(pool, nullptr);
  try {
    pool = new Pool(threads);
  } catch (const std::bad_alloc&) {
    busy.store(false, std::memory_order_release);
    return false;
  }
  return true;
}

}  // namespace

void prefetch_when_idle(const void* memory, std::size_t bytes) noexcept {
  guess.bytes.store(bytes, std::memory_order_relaxed);
  guess.start.store(static_cast<const char*>(memory), std::memory_order_relaxed);
}

void parallel_for(std::size_t tasks, Call call, const void* context) {
  const std::size_t threads = thread_count();
  if (tasks < 2 || threads == 1 || !claim_pool(threads)) {
    for (std::size_t task = 0; task < tasks; ++task) call(context, task);
    return;
  }
  pool->run(tasks, call, context);
  busy.store(false, std::memory_order_release);
}

}  // namespace plait
