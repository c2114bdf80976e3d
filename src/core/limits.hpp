#pragma once
// The bounds that several layers enforce. docs/limits.md states them.

#include <cstdint>

#include "core/dtypes.hpp"

namespace plait {

/// Leaves room to count the bytes of the widest dtype in an int64_t.
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 59;

/// On the CPU, work on fewer elements than this runs on the calling thread, takes no lock and allocates nothing.
inline constexpr std::int64_t kSmallElements = 8192;

/// Of modules within modules, and of backward passes within backward passes. Each level takes room on the stack.
inline constexpr int kDeepestNesting = 256;

}  // namespace plait
