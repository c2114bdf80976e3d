#include "runtime/lasting_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/rounding.hpp"
#include "runtime/memory.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/sanitizer.hpp"
#include "runtime/spin_lock.hpp"

namespace plait {
namespace {

/// Of address space, which costs nothing until it is written.
constexpr std::size_t kRegionBytes = std::size_t{64} << 20;

/// Zero for too little to be worth whole pages.
std::size_t in_pages(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return kKeepsFreedMemory && bytes >= 16 * page ? round_up(bytes, page) : 0;
}

constinit SpinLock region_mutex;
/// What is left of the latest region.
constinit char* region_next = nullptr;
constinit std::size_t region_left = 0;

void* take_pages(std::size_t bytes) {
  const std::lock_guard lock(region_mutex);
  if (bytes > region_left) {
    const std::size_t size = std::max<std::size_t>(round_up(bytes, kHugePage), kRegionBytes);
    void* const region = map_huge_pages(size);
    if (region == nullptr) return nullptr;
    if (const std::size_t left = std::exchange(region_left, 0); left > 0) munmap(region_next, left);
    region_next = static_cast<char*>(region);
    region_left = size;
  }
  region_left -= bytes;
  return std::exchange(region_next, region_next + bytes);
}

}  // namespace

void* allocate_lasting(std::size_t bytes) {
  if (in_pages(bytes) == 0) return allocate_host(bytes);
  void* const memory = allocate_insistently(take_pages, in_pages(bytes));
  host_meter.add(bytes);
  return memory;
}

void release_lasting(void* memory, std::size_t bytes) noexcept {
  if (in_pages(bytes) == 0) return release_host(memory, bytes);
  host_meter.remove(bytes);
  munmap(memory, in_pages(bytes));
}

}  // namespace plait
