#pragma once

#include <atomic>

namespace plait {

/// Gives back the large buffers that are kept for reuse. The CPU backend sets this, for the layer below it.
inline constinit std::atomic<void (*)() noexcept> free_spare_memory = nullptr;

}  // namespace plait
