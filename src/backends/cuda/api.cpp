#include "backends/cuda/api.hpp"

#include "core/fail.hpp"

namespace plait::cuda {

const Api& api() {
  static const Api& instance = *new Api;
  return instance;
}

void check(CUresult result, const char* doing) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  if (api().cuGetErrorString(result, &reason) != CUDA_SUCCESS) reason = "an unknown error";
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail<StorageError>("CUDA failed to {}: {}", doing, reason);
  fail<DeviceError>("CUDA failed to {}: {} (error {})", doing, reason, static_cast<int>(result));
}

ContextScope::ContextScope(CUcontext context) {
  CUcontext current = nullptr;
  check(api().cuCtxGetCurrent(&current), "find the thread's context");
  if (current == context) return;
  check(api().cuCtxPushCurrent(context), "enter the device's context");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) api().cuCtxPopCurrent(&popped);
}

}  // namespace plait::cuda
