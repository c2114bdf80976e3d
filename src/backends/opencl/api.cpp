#include "backends/opencl/api.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace plait::opencl {
namespace {

/// Calls `get(bytes, into, &bytes_needed)` twice, as OpenCL's queries want.
template <class Get>
std::string read_text(const Get& get) {
  std::size_t bytes = 0;
  check(get(0, nullptr, &bytes), "answer a query");
  std::vector<char> text(bytes + 1);
  check(get(bytes, text.data(), nullptr), "answer a query");
  return text.data();
}

/// Calls `list(count, into, &count_needed)` twice. Having none to list is an error to OpenCL, but not here.
template <class Id, class List>
std::vector<Id> read_ids(const List& list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (list(count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

// The full profile is what promises 64-bit integers. Versions read "OpenCL C 1.2 ...", so they compare as text.
bool is_usable(cl_device_id device) {
  return device_info<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_TRUE &&
         device_info<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_TRUE &&
         device_info<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_TRUE &&
         device_text(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" &&
         device_text(device, CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2";
}

std::vector<cl_device_id> find_devices() {
  std::vector<cl_device_id> found;
  for (cl_platform_id platform : read_ids<cl_platform_id>(clGetPlatformIDs)) {
    const auto list = [&](cl_uint count, cl_device_id* ids, cl_uint* needed) {
      return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, needed);
    };
    for (cl_device_id device : read_ids<cl_device_id>(list))
      if (is_usable(device)) found.push_back(device);
  }
  std::stable_partition(found.begin(), found.end(), is_gpu);
  return found;
}

}  // namespace

void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    fail<StorageError>("OpenCL failed to {}: out of memory", doing);
  fail<DeviceError>("OpenCL failed to {}: error {}", doing, status);
}

std::string device_text(cl_device_id device, cl_device_info what) {
  return read_text([&](std::size_t bytes, char* into, std::size_t* needed) {
    return clGetDeviceInfo(device, what, bytes, into, needed);
  });
}

std::string build_log(cl_program program, cl_device_id device) {
  return read_text([&](std::size_t bytes, char* into, std::size_t* needed) {
    return clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, into, needed);
  });
}

std::size_t largest_work_group(cl_device_id device) {
  std::vector<std::size_t> sides(device_info<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides.size() * sizeof sides[0], sides.data(), nullptr),
        "describe the device");
  return std::min(sides[0], device_info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

bool is_gpu(cl_device_id device) {
  return (device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

const std::vector<cl_device_id>& devices() {
  static const auto& found = *new std::vector<cl_device_id>(find_devices());
  return found;
}

}  // namespace plait::opencl
