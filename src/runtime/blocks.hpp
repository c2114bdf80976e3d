#pragma once

// Memory for tensors, small storages and graph nodes. Each thread keeps the blocks that it frees, since a trip through
// malloc costs as much as a small operation. Any thread may free any block, and nothing is shared, so there is no lock
// for a fork to catch.

#include <array>
#include <bit>
#include <cstddef>
#include <new>

#include "runtime/thread_local.hpp"

namespace plait {
namespace detail {

struct BlockClass {
  std::size_t index;
  std::size_t bytes;
};

/// Steps of 64 bytes up to 1 KiB, then eight to each doubling. `bytes` is not 0.
constexpr BlockClass block_class(std::size_t bytes) {
  if (bytes <= 1024) return {(bytes - 1) / 64, (bytes + 63) / 64 * 64};
  const std::size_t shift = std::bit_width(bytes - 1) - 4;
  const std::size_t steps = (bytes - 1) >> shift;
  return {8 * (shift - 6) + steps, (steps + 1) << shift};
}

inline constexpr std::size_t kLargestKeptBlock = std::size_t{128} << 10;

struct KeptBlocks {
  struct Link {
    Link* next;
  };

  /// How many more bytes may be kept.
  std::size_t room = 0;
  std::array<Link*, block_class(kLargestKeptBlock).index + 1> lists{};
};

/// Stands in, and is never written, before a thread has freed a block and once it is ending.
inline constinit KeptBlocks no_kept_blocks;
PLAIT_QUICK_THREAD_LOCAL inline constinit thread_local KeptBlocks* kept_blocks = &no_kept_blocks;

void* new_block(std::size_t bytes);
void free_block_without_room(void* block, std::size_t bytes) noexcept;

}  // namespace detail

/// Aligned as by `operator new`.
[[gnu::always_inline]] inline void* allocate_block(std::size_t bytes) {
  if (bytes > detail::kLargestKeptBlock) return ::operator new(bytes);
  const detail::BlockClass kind = detail::block_class(bytes);
  detail::KeptBlocks& kept = *detail::kept_blocks;
  detail::KeptBlocks::Link* block = kept.lists[kind.index];
  if (block == nullptr) [[unlikely]]
    return detail::new_block(bytes);
  kept.lists[kind.index] = block->next;
  kept.room += kind.bytes;
  return block;
}

/// `bytes` is what was asked of `allocate_block`.
[[gnu::always_inline]] inline void free_block(void* block, std::size_t bytes) noexcept {
  if (bytes > detail::kLargestKeptBlock) return ::operator delete(block);
  const detail::BlockClass kind = detail::block_class(bytes);
  detail::KeptBlocks& kept = *detail::kept_blocks;
  if (kept.room < kind.bytes) [[unlikely]]
    return detail::free_block_without_room(block, bytes);
  kept.lists[kind.index] = new (block) detail::KeptBlocks::Link{kept.lists[kind.index]};
  kept.room -= kind.bytes;
}

/// Gives back the blocks that the calling thread keeps.
void release_kept_blocks() noexcept;
/// As `release_kept_blocks`, and the thread keeps none from now on.
void stop_keeping_blocks() noexcept;

/// A base for classes whose objects are to lie in blocks.
struct InBlock {
  static void* operator new(std::size_t bytes) { return allocate_block(bytes); }
  static void operator delete(void* block, std::size_t bytes) noexcept { free_block(block, bytes); }
};

/// For standard containers that allocate for each element.
template <class T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <class Other>
  BlockAllocator(BlockAllocator<Other>) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_block(count * sizeof(T[1]))); }
  void deallocate(T* block, std::size_t count) noexcept { free_block(block, count * sizeof(T[1])); }
  friend bool operator==(BlockAllocator, BlockAllocator) { return true; }
};

}  // namespace plait
