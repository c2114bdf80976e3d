#pragma once

#include <cstdint>

namespace plait::test {

#ifdef __has_feature
inline constexpr bool kCountsAllocations = !__has_feature(thread_sanitizer);
#else
inline constexpr bool kCountsAllocations = true;
#endif

/// How many times this thread has called `operator new`.
std::int64_t allocations();

}  // namespace plait::test
