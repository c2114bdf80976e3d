#pragma once

#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backends/gpu/driver.hpp"

namespace plait::gpu {

/// Keeps released memory for reuse, since a driver is slow to allocate and waits for the device to free. A block can be
/// handed out while earlier work still uses it, because all work runs in order.
class MemoryPool {
 public:
  MemoryPool(Driver& driver, const DeviceFacts& facts);

  void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;
  /// Returns every idle block to the driver.
  void empty();
  /// Any thread may use it at any time.
  MemoryMeter& meter() { return meter_; }

 private:
  struct SizeClass {
    std::vector<void*> idle;
    std::size_t blocks = 0;  // `idle` has room for them all, so that releasing one cannot fail
  };

  std::size_t block_size(std::size_t bytes) const;

  Driver& driver_;
  std::string device_name_;
  std::size_t device_bytes_;
  std::size_t largest_buffer_;
  std::size_t idle_bytes_ = 0;
  MemoryMeter meter_;
  std::unordered_map<std::size_t, SizeClass> classes_;
};

/// Device memory for the length of a scope. It is null if no bytes are asked for.
class Scratch {
 public:
  Scratch() = default;
  Scratch(MemoryPool& pool, std::size_t bytes)
      : pool_(&pool), bytes_(bytes), memory_(bytes > 0 ? pool.allocate(bytes) : nullptr) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(Scratch&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Scratch() {
    if (memory_ != nullptr) pool_->release(memory_, bytes_);
  }

  void* get() const { return memory_; }

  void swap(Scratch& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    std::swap(memory_, other.memory_);
  }

 private:
  MemoryPool* pool_ = nullptr;
  std::size_t bytes_ = 0;
  void* memory_ = nullptr;
};

}  // namespace plait::gpu
