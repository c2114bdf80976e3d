#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <plait/memory.hpp>

#include "core/limits.hpp"

namespace plait {

/// A count of bytes that any thread may change, for one atomic addition.
class Gauge {
 public:
  void add(std::int64_t bytes) noexcept {
    const std::int64_t taken = taken_ += bytes;
    const std::int64_t now = taken - returned_;
    for (std::int64_t peak = peak_; now > peak && !peak_.compare_exchange_weak(peak, now);) continue;
  }
  void remove(std::int64_t bytes) noexcept { returned_ += bytes; }

  MemoryStat read() const noexcept {
    // In this order, so that what other threads do meanwhile cannot make a figure negative.
    const std::int64_t taken_before = taken_before_, returned_before = returned_before_;
    const std::int64_t returned = returned_;
    const std::int64_t taken = taken_;
    return {taken - returned, std::max(peak_.load(), taken - returned), taken - taken_before,
            returned - returned_before};
  }

  void reset_peak() noexcept { peak_ = read().current; }
  void reset_sums() noexcept {
    taken_before_ = taken_.load();
    returned_before_ = returned_.load();
  }

 private:
  std::atomic<std::int64_t> taken_ = 0, returned_ = 0, peak_ = 0;
  std::atomic<std::int64_t> taken_before_ = 0, returned_before_ = 0;
};

/// The MemoryStats of one device.
struct MemoryMeter {
  /// For memory that is not kept once it is freed.
  void add(std::int64_t bytes) noexcept {
    reserved.add(bytes);
    allocated.add(bytes);
  }
  void remove(std::int64_t bytes) noexcept {
    allocated.remove(bytes);
    reserved.remove(bytes);
  }

  Gauge allocated;
  Gauge reserved;
};

inline constinit MemoryMeter host_meter;

/// CPU storages of fewer elements go uncounted, since counting would be much of a small operation's cost. It is 0 or
/// less while anyone wants them counted, so that the small path needs no test beyond that of the size.
inline constinit std::atomic<std::int64_t> least_counted_elements = kSmallElements;

inline void begin_counting_small_storages() noexcept { least_counted_elements -= kSmallElements; }
inline void end_counting_small_storages() noexcept { least_counted_elements += kSmallElements; }

}  // namespace plait
