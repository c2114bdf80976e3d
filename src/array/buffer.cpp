#include "array/buffer.hpp"

#include <memory>
#include <new>

#include "backends/registry.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "core/limits.hpp"
#include "runtime/blocks.hpp"
#include "runtime/in_turn.hpp"
#include "runtime/lasting_memory.hpp"
#include "runtime/memory.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/observers.hpp"
#include "runtime/timeline.hpp"

namespace plait {
namespace {

using Deleter = std::function<void()>;

}  // namespace

void check_supported(Device device, DType dtype) {
  if (device != Device() && !backend_of(device).supports(dtype))
    fail<TypeError>("{} ({}) has no {}; use float32, or another device", device, device_name(device), dtype);
}

inline Ref<Buffer> Buffer::make(DType dtype, std::int64_t size, Device device, Owner owner,
                                std::size_t trailing_bytes) {
  check_dtype(dtype);
  const std::size_t bytes = sizeof(Buffer) + trailing_bytes;
  return Ref<Buffer>::adopt(new (allocate_block(bytes)) Buffer(dtype, size, device, owner, bytes));
}

[[gnu::noinline]] Ref<Buffer> Buffer::unfilled(DType dtype, std::int64_t size, Device device) {
  check_shape("allocate", {size});  // a count of bytes must never wrap, whatever the operation has checked
  check_supported(device, dtype);
  return make(dtype, size, device, Owner::backend, 0);
}

[[gnu::flatten]] Ref<Buffer> Buffer::allocate(DType dtype, std::int64_t size, Device device) {
  const auto in_own_block = [&](Owner owner) {
    const std::size_t bytes = size * element_size(dtype);
    std::size_t room = bytes + kAlignment - alignof(Buffer);
    Ref<Buffer> buffer = make(dtype, size, device, owner, room);
    void* after = buffer.get() + 1;
    buffer->memory_ = std::align(kAlignment, bytes, after, room);
    return buffer;
  };
  if (device == Device() && size < least_counted_elements.load(std::memory_order_relaxed)) [[likely]]
    return in_own_block(Owner::block);
  if (device == Device() && size < kSmallElements) {
    // As a backend's, it is freed by the longer way, which counts.
    Ref<Buffer> buffer = in_own_block(Owner::backend);
    host_meter.add(buffer->bytes());
    if (is_observed()) timeline::note_memory(device, buffer->bytes());
    return buffer;
  }
  Ref<Buffer> buffer = unfilled(dtype, size, device);
  if (size > 0) buffer->take_memory();
  return buffer;
}

Ref<Buffer> Buffer::lasting(DType dtype, std::int64_t size) {
  Ref<Buffer> buffer = make(dtype, size, Device(), Owner::lasting, 0);
  buffer->memory_ = allocate_lasting(buffer->bytes());
  return buffer;
}

Ref<Buffer> Buffer::foreign(DType dtype, std::int64_t size, Device device, void* memory, Deleter deleter) {
  Ref<Buffer> buffer = make(dtype, size, device, Owner::foreign, sizeof(Deleter));
  new (static_cast<void*>(buffer.get() + 1)) Deleter(std::move(deleter));
  buffer->memory_ = memory;
  buffer->exports = 1;
  return buffer;
}

Ref<Buffer> Buffer::encoding(DType dtype, std::int64_t size, Device device, std::shared_ptr<Encoded> matrix) {
  check_supported(device, dtype);
  fusion::Pending& work = endless_work();
  Ref<Buffer> buffer = make(dtype, size, device, Owner::encoded, sizeof matrix);
  new (static_cast<void*>(buffer.get() + 1)) std::shared_ptr<Encoded>(std::move(matrix));
  buffer->pending = &work;
  return buffer;
}

void Buffer::check_readable_as(DType dtype) const {
  check_dtype(dtype);
  check_supported(device_, dtype);
  if (owner_ == Owner::foreign && reinterpret_cast<std::uintptr_t>(memory_) % element_size(dtype) != 0)
    fail<StorageError>("view: this borrowed memory is not aligned for {}; clone() it first", dtype);
}

bool Buffer::try_retain() noexcept {
  std::uint32_t count = references();
  while (count != 0)
    if (references_.compare_exchange_weak(count, count + 1)) return true;
  return false;
}

[[gnu::noinline]] void Buffer::destroy() noexcept {
  if (owner_ == Owner::block) return free_own_block();
  if (is_encoded()) {
    std::destroy_at(&encoded());
    return free_own_block();
  }
  is_pending() ? destroy_pending() : free();
}

void Buffer::free() noexcept {
  if (owner_ == Owner::foreign) {
    // The deleter may hold the last reference to another such storage.
    return destroy_in_turn(this, [](void* object) {
      auto* buffer = static_cast<Buffer*>(object);
      auto* deleter = std::launder(reinterpret_cast<Deleter*>(buffer + 1));
      (*deleter)();
      deleter->~Deleter();
      buffer->free_own_block();
    });
  }
  if (owner_ == Owner::lasting && memory_ != nullptr) release_lasting(memory_, bytes());
  if (owner_ == Owner::backend && memory_ != nullptr) {
    const bool lies_in_own_block = block_bytes_ > sizeof(Buffer);
    lies_in_own_block ? host_meter.remove(bytes()) : release_on(device_, memory_, bytes());
    if (is_observed()) timeline::note_memory(device_, -static_cast<std::int64_t>(bytes()));
  }
  free_own_block();
}

[[gnu::always_inline]] inline void Buffer::free_own_block() noexcept {
  const std::size_t bytes = block_bytes_;
  packed.drop();
  this->~Buffer();
  free_block(this, bytes);
}

}  // namespace plait
