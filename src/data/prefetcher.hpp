#pragma once

#include <pthread.h>

#include <condition_variable>
#include <exception>
#include <mutex>

#include <plait/data.hpp>

namespace plait::data {

/// A batch, or what loading it threw.
struct Loaded {
  Batch batch;
  std::exception_ptr error;
};

/// Loads batches 0 to `count - 1` on threads, at most `ahead` before they are taken, and hands them over in order.
class Prefetcher {
 public:
  using Load = std::function<Batch(std::int64_t number)>;

  /// With no workers, `take` loads.
  Prefetcher(Load load, std::int64_t count, int workers, std::int64_t ahead);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { stop(); }

  /// The next batch, of which there must be one.
  Loaded take();

 private:
  Loaded attempt(std::int64_t number) const noexcept;
  void work();
  void stop() noexcept;

  const Load load_;
  const std::int64_t count_;
  std::vector<pthread_t> threads_;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_loaded_;
  /// A ring, by the batch's number.
  std::vector<std::optional<Loaded>> slots_;
  std::int64_t begun_ = 0;
  std::int64_t taken_ = 0;
  bool stops_ = false;
};

}  // namespace plait::data
