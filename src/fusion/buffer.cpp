#include "fusion/buffer.hpp"

#include <memory>
#include <new>

#include "backends/cpu/cpu.hpp"
#include "backends/registry.hpp"
#include "core/fail.hpp"
#include "fusion/graph.hpp"

namespace plait::fusion {
namespace {

using Deleter = std::function<void()>;

// A vector that straddles two cache lines costs two loads.
constexpr std::size_t kAlignment = 64;

}  // namespace

void check_supported(Device device, DType dtype) {
  if (device != Device() && !backend_of(device).supports(dtype))
    fail<TypeError>("{} ({}) has no {}; use float32, or another device", device, device_name(device), dtype);
}

Ref<Buffer> Buffer::make(DType dtype, std::int64_t size, Device device, Owner owner, std::size_t trailing_bytes) {
  void* block = ::operator new(sizeof(Buffer) + trailing_bytes);
  return Ref<Buffer>::adopt(new (block) Buffer(dtype, size, device, owner));
}

Ref<Buffer> Buffer::unfilled(DType dtype, std::int64_t size, Device device) {
  check_supported(device, dtype);
  return make(dtype, size, device, Owner::backend, 0);
}

Ref<Buffer> Buffer::allocate(DType dtype, std::int64_t size, Device device) {
  if (device == Device() && size < cpu::kSmallElements) {
    const std::size_t bytes = size * element_size(dtype);
    std::size_t room = bytes + kAlignment - alignof(Buffer);
    Ref<Buffer> buffer = make(dtype, size, device, Owner::block, room);
    void* after = buffer.get() + 1;
    buffer->memory_ = std::align(kAlignment, bytes, after, room);
    return buffer;
  }
  Ref<Buffer> buffer = unfilled(dtype, size, device);
  if (size > 0) buffer->fill(backend_of(device).allocate(buffer->bytes()));
  return buffer;
}

Ref<Buffer> Buffer::foreign(DType dtype, std::int64_t size, Device device, void* memory, Deleter deleter) {
  Ref<Buffer> buffer = make(dtype, size, device, Owner::foreign, sizeof(Deleter));
  new (static_cast<void*>(buffer.get() + 1)) Deleter(std::move(deleter));
  buffer->memory_ = memory;
  buffer->exports = 1;
  return buffer;
}

bool Buffer::try_retain() noexcept {
  std::uint32_t count = references();
  while (count != 0)
    if (references_.compare_exchange_weak(count, count + 1)) return true;
  return false;
}

void Buffer::destroy() noexcept {
  if (!is_pending()) return free();
  InlineVector<Buffer*, 16> dead{this};
  while (!dead.empty()) {
    Buffer* buffer = dead.back();
    dead.pop_back();
    if (buffer->is_pending()) {
      std::unique_lock lock(graph().mutex);
      const std::unique_ptr<Pending> work = retire(*buffer);
      lock.unlock();
      for (Input& input : work->inputs)
        if (Buffer* operand = input.array.buffer.leak(); operand != nullptr && operand->drop_reference())
          dead.push_back(operand);
    }
    buffer->free();
  }
}

void Buffer::free() noexcept {
  if (owner_ == Owner::backend && memory_ != nullptr) {
    backend_of(device_).release(memory_, bytes());
  } else if (owner_ == Owner::foreign) {
    auto* deleter = std::launder(reinterpret_cast<Deleter*>(this + 1));
    (*deleter)();
    deleter->~Deleter();
  }
  this->~Buffer();
  ::operator delete(this);
}

}  // namespace plait::fusion
