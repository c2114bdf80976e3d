#pragma once

// Sharing CPU and CUDA memory with other libraries, without a copy. The structs are those of `<dlpack/dlpack.h>`.
// Prefer the versioned one of DLPack 1.0, which can say that memory is read-only.

#include <plait/tensor.hpp>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace plait {

struct DLPackOptions {
  /// The CUDA stream on which the consumer will work, if not the legacy default one. It is made to wait for plait.
  void* stream = nullptr;
  /// False if the consumer orders its own work after the legacy default stream, and may then use any stream.
  bool synchronize = true;
  /// Lends a writable copy, which the versioned struct flags as one.
  bool copy = false;
};

/// Lends the elements of `x` until the result's deleter is called; until then, operations on them are not deferred.
/// Throws AutogradError if `x` requires a gradient, DeviceError on OpenCL, and IndexError if a bad index has spoilt it.
[[nodiscard]] PLAIT_API DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x, DLPackOptions options = {});
/// Likewise, and throws ValueError rather than lend read-only memory.
[[nodiscard]] PLAIT_API DLManagedTensor* to_dlpack(const Tensor& x, DLPackOptions options = {});

/// Takes over `managed`, unless it throws. On CUDA, the producer must have made the legacy default stream wait for the
/// data, which in Python is `__dlpack__(stream=1)`. Pinned memory gives a CPU tensor, and managed memory a CUDA one
/// unless CUDA is not available.
[[nodiscard]] PLAIT_API Tensor from_dlpack(DLManagedTensorVersioned* managed);
[[nodiscard]] PLAIT_API Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace plait
