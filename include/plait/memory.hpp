#pragma once

// How much memory plait holds on a device. See docs/debugging.md.

#include <cstdint>
#include <string>

#include <plait/runtime.hpp>

namespace plait {

/// A quantity of bytes over time.
struct MemoryStat {
  std::int64_t current = 0;
  /// The most since `reset_peak_memory_stats`.
  std::int64_t peak = 0;
  /// The sums of its rises and of its falls, since `reset_accumulated_memory_stats`.
  std::int64_t allocated = 0;
  std::int64_t freed = 0;
};

/// What `memory_stats` returns.
struct MemoryStats {
  /// In use by tensors, by their packed forms and by running kernels.
  MemoryStat allocated_bytes;
  /// That, and what is kept for reuse until `empty_cache`.
  MemoryStat reserved_bytes;
};

/// The figures of `device`, after computing the deferred results that the program holds there. CPU tensors of fewer
/// than 8,192 elements count only if they were made after the first call of a function in this header for the CPU.
[[nodiscard]] PLAIT_API MemoryStats memory_stats(Device device = get_default_device());
/// One figure of `memory_stats`.
[[nodiscard]] PLAIT_API std::int64_t memory_allocated(Device device = get_default_device());
[[nodiscard]] PLAIT_API std::int64_t max_memory_allocated(Device device = get_default_device());
[[nodiscard]] PLAIT_API std::int64_t memory_reserved(Device device = get_default_device());
[[nodiscard]] PLAIT_API std::int64_t max_memory_reserved(Device device = get_default_device());
/// `memory_stats` as a table.
[[nodiscard]] PLAIT_API std::string memory_summary(Device device = get_default_device());

/// Lowers the peaks to what is held now.
PLAIT_API void reset_peak_memory_stats(Device device = get_default_device());
/// Sets the sums of what has been allocated and freed to 0.
PLAIT_API void reset_accumulated_memory_stats(Device device = get_default_device());

}  // namespace plait
