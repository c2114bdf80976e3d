#pragma once

// Memory for weights that are read from end to end, again and again. One that is smaller than a huge page would miss
// the TLB every 4 KiB, so these lie one after another in huge pages, in the order in which they were first used.

#include <cstddef>

namespace plait {

/// As `allocate_host`.
void* allocate_lasting(std::size_t bytes);
/// `bytes` is what was asked of `allocate_lasting`. The pages go straight back to the system.
void release_lasting(void* memory, std::size_t bytes) noexcept;

}  // namespace plait
