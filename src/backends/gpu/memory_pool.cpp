#include "backends/gpu/memory_pool.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/rounding.hpp"

namespace plait::gpu {

// Eight sizes to each doubling waste at most an eighth, and let tensors of nearly one size share blocks. Past 512 MiB
// an eighth is too much to lose, so the steps stop growing.
std::size_t MemoryPool::block_size(std::size_t bytes) const {
  const std::size_t step = std::clamp<std::size_t>(std::bit_floor(bytes) / 8, 512, std::size_t{64} << 20);
  return std::min<std::size_t>(round_up(std::max<std::size_t>(bytes, 1), step), largest_buffer_);
}

MemoryPool::MemoryPool(Driver& driver, const DeviceFacts& facts)
    : driver_(driver),
      device_name_(facts.name),
      device_bytes_(facts.memory_bytes),
      largest_buffer_(facts.largest_buffer) {}

void* MemoryPool::allocate(std::size_t bytes) {
  if (bytes > largest_buffer_ && bytes <= device_bytes_)
    fail<StorageError>("allocate: {} has no room for {} bytes in one buffer, which holds at most {}", device_name_,
                       bytes, largest_buffer_);
  if (bytes <= device_bytes_) {
    const std::size_t size = block_size(bytes);
    SizeClass& blocks = classes_[size];
    if (!blocks.idle.empty()) {
      void* memory = blocks.idle.back();
      blocks.idle.pop_back();
      idle_bytes_ -= size;
      meter_.allocated.add(size);
      return memory;
    }
    // Sizes that keep changing would otherwise fill the device with idle blocks and starve its other users.
    if (idle_bytes_ > device_bytes_ / 4) empty();
    blocks.idle.reserve(std::bit_ceil(blocks.blocks + 1));
    void* memory = driver_.allocate(size);
    if (memory == nullptr && idle_bytes_ > 0) {
      empty();
      memory = driver_.allocate(size);
    }
    if (memory != nullptr) {
      ++blocks.blocks;
      meter_.add(size);
      return memory;
    }
  }
  fail<StorageError>("allocate: {} has no room for {} bytes; plait is using {} of its {}", device_name_, bytes,
                     meter_.allocated.read().current, device_bytes_);
}

void MemoryPool::release(void* memory, std::size_t bytes) noexcept {
  const std::size_t size = block_size(bytes);
  classes_.find(size)->second.idle.push_back(memory);
  meter_.allocated.remove(size);
  idle_bytes_ += size;
}

void MemoryPool::empty() {
  if (idle_bytes_ == 0) return;
  driver_.synchronize();
  for (auto& [size, blocks] : classes_) {
    while (!blocks.idle.empty()) {
      void* memory = blocks.idle.back();
      blocks.idle.pop_back();
      --blocks.blocks;
      idle_bytes_ -= size;
      meter_.reserved.remove(size);
      driver_.free(memory, size);
    }
  }
}

}  // namespace plait::gpu
