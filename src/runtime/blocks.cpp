#include "runtime/blocks.hpp"

#include <cstdlib>
#include <utility>

#include "core/fail.hpp"
#include "runtime/sanitizer.hpp"
#include "runtime/spare_memory.hpp"

namespace plait {
namespace {

// Enough for the graph of a small model, whose pages malloc would hand back and fault in again at every step.
constexpr std::size_t kMostKeptBlockBytes = std::size_t{8} << 20;

thread_local bool has_stopped_keeping = false;

}  // namespace

void* detail::new_block(std::size_t bytes) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      return ::operator new(kKeepsFreedMemory ? block_class(bytes).bytes : bytes);
    } catch (const std::bad_alloc&) {
      if (is_last_try) fail<StorageError>("allocate: out of memory on the CPU: cannot get {} bytes", bytes);
    }
    settle_pending_work(DeviceType::cpu);
    release_kept_blocks();
    if (const auto free_spare = free_spare_memory.load()) free_spare();
  }
}

void detail::free_block_without_room(void* block, std::size_t bytes) noexcept {
  if (!kKeepsFreedMemory || has_stopped_keeping) return ::operator delete(block);
  struct AtThreadExit {
    ~AtThreadExit() { stop_keeping_blocks(); }
  };
  thread_local const AtThreadExit at_exit;
  // Starting afresh keeps sizes that are no longer asked for from taking up the room.
  release_kept_blocks();
  void* memory = std::malloc(sizeof(KeptBlocks));
  if (memory == nullptr) return ::operator delete(block);
  kept_blocks = new (memory) KeptBlocks{.room = kMostKeptBlockBytes};
  free_block(block, bytes);
}

void release_kept_blocks() noexcept {
  detail::KeptBlocks* kept = std::exchange(detail::kept_blocks, &detail::no_kept_blocks);
  if (kept == &detail::no_kept_blocks) return;
  for (detail::KeptBlocks::Link* block : kept->lists)
    while (block != nullptr) ::operator delete(std::exchange(block, block->next));
  std::free(kept);
}

void stop_keeping_blocks() noexcept {
  release_kept_blocks();
  has_stopped_keeping = true;
}

}  // namespace plait
