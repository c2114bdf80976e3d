#pragma once

#include <cuda.h>

#include <cstddef>

#include "backends/cuda/shared_library.hpp"

namespace plait::cuda {

/// The functions of NVIDIA's driver that the backend calls.
struct Api {
  SharedLibrary library = SharedLibrary::driver();
  PLAIT_IMPORT(cuInit);
  PLAIT_IMPORT(cuGetErrorString);
  PLAIT_IMPORT(cuDriverGetVersion);
  PLAIT_IMPORT(cuDeviceGetCount);
  PLAIT_IMPORT(cuDeviceGet);
  PLAIT_IMPORT(cuDeviceGetName);
  PLAIT_IMPORT(cuDeviceGetAttribute);
  PLAIT_IMPORT(cuDeviceTotalMem);
  PLAIT_IMPORT(cuDevicePrimaryCtxRetain);
  PLAIT_IMPORT(cuCtxGetCurrent);
  PLAIT_IMPORT(cuCtxPushCurrent);
  PLAIT_IMPORT(cuCtxPopCurrent);
  PLAIT_IMPORT(cuCtxSynchronize);
  PLAIT_IMPORT(cuMemAlloc);
  PLAIT_IMPORT(cuMemFree);
  PLAIT_IMPORT(cuMemHostAlloc);
  PLAIT_IMPORT(cuMemcpyHtoDAsync);
  PLAIT_IMPORT(cuMemcpyDtoH);
  PLAIT_IMPORT(cuEventCreate);
  PLAIT_IMPORT(cuEventRecord);
  PLAIT_IMPORT(cuEventSynchronize);
  PLAIT_IMPORT(cuStreamSynchronize);
  PLAIT_IMPORT(cuStreamWaitEvent);
  PLAIT_IMPORT(cuModuleLoadData);
  PLAIT_IMPORT(cuModuleGetFunction);
  PLAIT_IMPORT(cuLaunchKernel);
};

/// Throws DeviceError if there is no driver.
const Api& api();

/// Throws StorageError if memory ran out, and DeviceError for any other failure.
void check(CUresult result, const char* doing);

/// A handle from `Backend::allocate` is the device's own address, which is what DLPack exchanges.
inline CUdeviceptr address(void* memory, std::size_t byte_offset = 0) {
  return reinterpret_cast<CUdeviceptr>(memory) + byte_offset;
}

/// Makes a context current for a scope, and then restores the thread's own, which other libraries rely on.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

}  // namespace plait::cuda
