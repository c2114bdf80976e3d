#pragma once

// AddressSanitizer has to see each piece of memory come and go, at its true size, so under it none is kept for reuse.

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define PLAIT_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PLAIT_ADDRESS_SANITIZER
#endif
#endif

#ifdef PLAIT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace plait {

#ifdef PLAIT_ADDRESS_SANITIZER
inline constexpr bool kKeepsFreedMemory = false;
inline void forbid_access(const void* memory, std::size_t bytes) { __asan_poison_memory_region(memory, bytes); }
inline void allow_access(const void* memory, std::size_t bytes) { __asan_unpoison_memory_region(memory, bytes); }
#else
inline constexpr bool kKeepsFreedMemory = true;
inline void forbid_access(const void*, std::size_t) {}
inline void allow_access(const void*, std::size_t) {}
#endif

}  // namespace plait
