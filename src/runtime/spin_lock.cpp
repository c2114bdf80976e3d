#include "runtime/spin_lock.hpp"

#include <pthread.h>

#include <thread>

#include "runtime/long_work.hpp"

namespace plait {
namespace {

// Never 0. It changes only in a new child, which has one thread.
std::uint8_t generation = 1;

[[maybe_unused]] const int counts_generations =
    pthread_atfork(nullptr, nullptr, [] { generation = generation % UINT8_MAX + 1; });

}  // namespace

void SpinLock::lock() noexcept {
  while (holder_.exchange(generation, std::memory_order_acquire) == generation) {
    detail::announce_long_work();
    std::this_thread::yield();
  }
}

}  // namespace plait
