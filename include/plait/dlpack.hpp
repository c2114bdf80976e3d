#pragma once

// Sharing CPU and CUDA memory with other libraries, without a copy. The struct is that of `<dlpack/dlpack.h>`.

#include <plait/tensor.hpp>

struct DLManagedTensor;

namespace plait {

struct DLPackOptions {
  /// The CUDA stream on which the consumer will work, if not the legacy default one. It is made to wait for plait.
  void* stream = nullptr;
};

/// Lends the elements of `x` until the result's deleter is called; until then, operations on them are not deferred.
/// Throws AutogradError if `x` requires a gradient, and DeviceError on OpenCL.
[[nodiscard]] PLAIT_API DLManagedTensor* to_dlpack(const Tensor& x, DLPackOptions options = {});

/// Takes over `managed`, unless it throws. On CUDA, the producer must have made the legacy default stream wait for the
/// data, which in Python is `__dlpack__(stream=1)`.
[[nodiscard]] PLAIT_API Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace plait
