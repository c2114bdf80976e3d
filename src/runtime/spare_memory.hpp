#pragma once

// Ways to get memory back, which higher layers set for those below them.

#include <atomic>

#include <plait/device.hpp>

namespace plait {

/// Gives back the large buffers that are kept for reuse.
inline constinit std::atomic<void (*)() noexcept> free_spare_memory = nullptr;

/// Computes the pending results that keep more memory alive than they would take, and returns whether there were any.
inline constinit std::atomic<bool (*)(DeviceType) noexcept> free_pinned_memory = nullptr;

inline bool settle_pending_work(DeviceType type) noexcept {
  const auto free_pinned = free_pinned_memory.load();
  return free_pinned != nullptr && free_pinned(type);
}

}  // namespace plait
