#include "runtime/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <bitset>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>

#include "core/fail.hpp"
#include "core/rounding.hpp"
#include "runtime/control_groups.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/packed_weights.hpp"
#include "runtime/sanitizer.hpp"
#include "runtime/spare_memory.hpp"

namespace plait {
namespace {

// Below this malloc recycles memory well. Above it, it keeps handing pages back and faulting them in again.
constexpr std::size_t kSmallestCached = std::size_t{64} << 10;
// More than any machine has, and little enough that sums of sizes cannot overflow.
constexpr std::size_t kLargestRequest = SIZE_MAX / 4;

bool is_cached(std::size_t bytes) { return kKeepsFreedMemory && bytes >= kSmallestCached; }
/// Less is the scratch space of a small call, never a storage.
bool is_metered(std::size_t bytes) { return bytes >= kSmallElements; }

/// Eight classes per doubling, so that at most an eighth is wasted.
std::size_t size_class(std::size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

constexpr std::size_t kClassNumbers = 512;
std::size_t class_number(std::size_t size) {
  const std::size_t doublings = std::bit_width(size) - 1;
  return 8 * doublings + (size >> (doublings - 3)) % 8;
}

std::size_t gap_to_alignment(void* address, std::size_t alignment) {
  return -reinterpret_cast<std::uintptr_t>(address) % alignment;
}

// Aligning by hand keeps to malloc's per-thread free lists, which glibc's aligned_alloc passes by. The byte before the
// result says how far it was moved.
void* heap_allocate(std::size_t bytes) {
  auto* start = static_cast<unsigned char*>(std::malloc(bytes + kAlignment));
  if (start == nullptr) return nullptr;
  const std::size_t gap = gap_to_alignment(start + 1, kAlignment);
  start[gap] = static_cast<unsigned char>(gap);
  forbid_access(start, gap + 1);
  forbid_access(start + gap + 1 + bytes, kAlignment - gap - 1);
  return start + gap + 1;
}

void heap_free(void* memory) {
  unsigned char* marker = static_cast<unsigned char*>(memory) - 1;
  allow_access(marker, 1);
  std::free(marker - *marker);
}

void* system_allocate(std::size_t bytes) {
  void* memory = bytes < kHugePage ? heap_allocate(bytes) : map_huge_pages(bytes);
  if (memory != nullptr) host_meter.reserved.add(bytes);
  return memory;
}

void system_free(void* memory, std::size_t bytes) {
  host_meter.reserved.remove(bytes);
  if (bytes < kHugePage) {
    heap_free(memory);
  } else {
    munmap(memory, bytes);
  }
}

/// Released buffers, oldest first. Every size is a size class.
class Cache {
 public:
  /// Null if no buffer of that size is kept.
  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in the processor's caches still.
    for (std::size_t i = count_; i-- > 0;) {
      if (buffers_[i].bytes != bytes) continue;
      in_use_ += bytes;
      return remove(i).memory;
    }
    // The process is about to grow. Sizes that it has stopped asking for must not lift it far above its true peak.
    const std::size_t needed = in_use_ + bytes;
    const std::size_t peak = std::max(peak_in_use_, needed);
    // Asking again for what was trimmed shows a loop, which is worth more room.
    if (trimmed_[class_number(bytes)]) slack_ = std::min(slack_ + bytes / 2, std::max(peak / 4, kLoopSlack));
    trim(peak + slack_ - needed);
    return nullptr;
  }

  void count_new(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    in_use_ += bytes;
    peak_in_use_ = std::max(peak_in_use_, in_use_);
  }

  void put(void* memory, std::size_t bytes) {
    const std::size_t limit = cache_limit();
    const std::lock_guard lock(mutex_);
    in_use_ -= bytes;
    if (bytes > limit) return system_free(memory, bytes);
    trim(limit - bytes);
    if (count_ == buffers_.size()) free_oldest();
    buffers_[count_++] = {memory, bytes};
    kept_ += bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    // glibc holds on to up to 64 MiB of freed memory for each thread, which even malloc_trim leaves resident.
    // Only here: what is trimmed while work goes on is what malloc hands out next, and would be faulted in again.
    for (const auto [memory, bytes] : std::span(buffers_).first(count_))
      if (bytes < kHugePage) drop_pages(memory, bytes);
    trim(0);
    peak_in_use_ = in_use_;
    slack_ = kLeastSlack;
    trimmed_.reset();
  }

  std::size_t kept() {
    const std::lock_guard lock(mutex_);
    return kept_;
  }

  /// If the lock was held at the fork, the list may be half changed and is given up. Holding the lock across the fork
  /// instead would have to be ordered against the locks of every caller.
  void recover_in_child() {
    if (mutex_.try_lock()) return mutex_.unlock();
    new (&mutex_) std::mutex;
    count_ = 0;
    kept_ = 0;
  }

 private:
  static constexpr std::size_t kLeastSlack = std::size_t{4} << 20;
  static constexpr std::size_t kLoopSlack = std::size_t{32} << 20;

  struct Buffer {
    void* memory;
    std::size_t bytes;
  };

  Buffer remove(std::size_t i) {
    const Buffer buffer = buffers_[i];
    std::copy(buffers_.begin() + i + 1, buffers_.begin() + count_, buffers_.begin() + i);
    --count_;
    kept_ -= buffer.bytes;
    return buffer;
  }

  void free_oldest() {
    const Buffer oldest = remove(0);
    system_free(oldest.memory, oldest.bytes);
    trimmed_.set(class_number(oldest.bytes));
  }

  void trim(std::size_t most_kept) {
    while (kept_ > most_kept) free_oldest();
  }

  std::mutex mutex_;
  std::array<Buffer, 1024> buffers_{};  // fixed, because releasing must not fail
  std::size_t count_ = 0;
  std::size_t kept_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_in_use_ = 0;
  /// How far above the peak the kept buffers may lift the process.
  std::size_t slack_ = kLeastSlack;
  std::bitset<kClassNumbers> trimmed_;
};

// Ready before any constructor runs and never destroyed, for the sake of tensors with static lifetime.
union ImmortalCache {
  constexpr ImmortalCache() : cache() {}
  ~ImmortalCache() {}
  Cache cache;
};
constinit ImmortalCache immortal;
constexpr Cache& cache = immortal.cache;

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { cache.recover_in_child(); });

[[maybe_unused]] const auto spare_handler = free_spare_memory = empty_host_cache;

void* try_allocate(std::size_t bytes) {
  if (bytes > kLargestRequest) return nullptr;
  if (!is_cached(bytes)) {
    void* memory = heap_allocate(bytes);
    if (memory != nullptr && is_metered(bytes)) host_meter.add(bytes);
    return memory;
  }
  const std::size_t rounded = size_class(bytes);
  void* memory = cache.take(rounded);
  if (memory == nullptr) {
    memory = system_allocate(rounded);
    if (memory == nullptr) return nullptr;
    cache.count_new(rounded);
  }
  host_meter.allocated.add(bytes);
  return memory;
}

}  // namespace

void drop_pages(void* memory, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t gap = gap_to_alignment(memory, page);
  if (bytes >= gap + page) madvise(static_cast<char*>(memory) + gap, (bytes - gap) / page * page, MADV_DONTNEED);
}

// Only an aligned range can become a huge page, so this maps one page more and trims both ends.
void* map_huge_pages(std::size_t bytes) {
  void* mapped = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
  const std::size_t gap = gap_to_alignment(mapped, kHugePage);
  char* start = static_cast<char*>(mapped) + gap;
  if (gap != 0) munmap(mapped, gap);
  munmap(start + bytes, kHugePage - gap);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}

void* allocate_host(std::size_t bytes) { return allocate_insistently(try_allocate, bytes); }

void* allocate_insistently(void* (*attempt)(std::size_t), std::size_t bytes) {
  if (void* memory = attempt(bytes)) return memory;
  empty_host_cache();
  if (void* memory = attempt(bytes)) return memory;
  if (settle_pending_work(DeviceType::cpu)) {
    empty_host_cache();
    if (void* memory = attempt(bytes)) return memory;
  }
  fail<StorageError>("allocate: out of memory on the CPU: cannot get {} bytes ({:.2f} GiB)", bytes, bytes * 0x1p-30);
}

void release_host(void* memory, std::size_t bytes) noexcept {
  if (!is_cached(bytes)) {
    if (is_metered(bytes)) host_meter.remove(bytes);
    return heap_free(memory);
  }
  host_meter.allocated.remove(bytes);
  cache.put(memory, size_class(bytes));
}

void empty_host_cache() noexcept {
  drop_packed_weights();
  cache.clear();
}

std::size_t cached_bytes() noexcept { return cache.kept(); }

std::size_t cache_limit() noexcept {
  // Not a guarded static, whose guard a fork could leave locked.
  static std::atomic<std::size_t> limit{0};
  if (limit.load(std::memory_order_relaxed) == 0) {
    const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    try {
      limit.store(std::min<uint64_t>({physical / 8, memory_limit() / 8, 1 << 30}), std::memory_order_relaxed);
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }
  return limit.load(std::memory_order_relaxed);
}

}  // namespace plait
