#pragma once

// What the library and the Python module share of DLPack.

#include <cstdint>
#include <functional>
#include <optional>

#include <dlpack/dlpack.h>

#include <plait/dlpack.hpp>

// The oldest header that plait builds with is 0.6, and these came with 1.0.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL
#define DLPACK_FLAG_BITMASK_IS_COPIED 2UL
struct DLPackVersion {
  std::uint32_t major;
  std::uint32_t minor;
};
struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace plait::dlpack {

inline constexpr DLPackVersion kVersion{1, 0};

DLDevice describe(Device device);
/// Where a tensor on such memory would be, if plait can use it.
std::optional<Device> device_of(DLDevice device);

/// As `from_dlpack`, but calls `give_back` in place of the deleter.
Tensor borrow(const DLManagedTensorVersioned& managed, std::function<void()> give_back);
Tensor borrow(const DLManagedTensor& managed, std::function<void()> give_back);

template <class Managed>
void give_back(Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace plait::dlpack
