#pragma once

#include <atomic>
#include <cstdint>

namespace plait {

/// A lock of one byte, for objects that are too many for a fork to hold each one's. A forked child finds it free, since
/// the thread that held it is not there to let go.
class SpinLock {
 public:
  void lock() noexcept;
  void unlock() noexcept { holder_.store(0, std::memory_order_release); }

 private:
  /// The generation of the process that holds it, or 0.
  std::atomic<std::uint8_t> holder_ = 0;
};

}  // namespace plait
