#pragma once

// Pending work keeps storages alive that eager code would have freed, and in return has not yet taken the memory for
// its results. This bounds how far the first may exceed the second, over all threads, for each type of device.
// Nothing here may be called under the graph's lock.

#include <plait/errors.hpp>

#include "array/buffer.hpp"
#include "backends/registry.hpp"

namespace plait::fusion {

/// To be called before `bytes` more are taken. Now and then it computes the pending results that pin more than their
/// own size, if together they are past the bound. The chain under `spared` is about to be used, and is left alone.
void prepare_to_grow(Device device, std::size_t bytes, Buffer* spared = nullptr) noexcept;

/// Computes every pending result that pins more than its own size. Returns whether there was any.
bool free_all_pinned(DeviceType type) noexcept;

/// Computes every pending result that someone holds, as far as there is memory.
void compute_held(DeviceType type);

/// Gives `buffer`, which is `unfilled`, its memory.
void give_memory(Buffer& buffer, Buffer* spared = nullptr);

/// Returns `work()`, which is tried again if the device has run out of memory that pending work can give back. The
/// CPU's allocator does that itself, also in the middle of a kernel.
template <class F>
decltype(auto) making_room(Device device, const F& work) {
  try {
    return work();
  } catch (const StorageError&) {
    if (device.is_cpu() || !free_all_pinned(device.type())) throw;
  }
  return work();
}

/// Hands `description`, of work on about `elements` elements, to a method of the device's backend.
template <class Method, class Description, class... Options>
void submit(Device device, double elements, Method method, Description&& description, Options... options) {
  Backend& backend = backend_for(device, elements);
  if (device.is_cpu()) return (backend.*method)(description, options...);
  making_room(device, [&] {
    auto copy = description;  // a failed attempt may have rearranged it
    (backend.*method)(copy, options...);
  });
}

}  // namespace plait::fusion
