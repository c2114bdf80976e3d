#pragma once

#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace plait::opencl {

/// Throws StorageError if memory ran out, and DeviceError for any other failure.
void check(cl_int status, const char* doing);

/// Owns an OpenCL object; the deleter is its `clRelease` function.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

template <class T>
T device_info(cl_device_id device, cl_device_info what) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
  check(clGetDeviceInfo(device, what, sizeof(T), &value, nullptr), "describe the device");
  return value;
}

std::string device_text(cl_device_id device, cl_device_info what);
std::string build_log(cl_program program, cl_device_id device);

/// Of one dimension.
std::size_t largest_work_group(cl_device_id device);
bool is_gpu(cl_device_id device);

/// The devices of every platform that can run plait's kernels, GPUs first.
const std::vector<cl_device_id>& devices();

}  // namespace plait::opencl
