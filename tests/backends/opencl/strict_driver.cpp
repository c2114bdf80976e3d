#include "backends/opencl/strict_driver.hpp"

#include <dlfcn.h>

#include <algorithm>

using plait::test::strict_driver;

namespace {

template <class T>
void lower(void* answer, T limit) {
  if (answer != nullptr) *static_cast<T*>(answer) = std::min(*static_cast<T*>(answer), limit);
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))
#define STAND_IN extern "C" __attribute__((visibility("default")))

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
STAND_IN cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t bytes, void* answer, size_t* needed) {
  const cl_int status = REAL(clGetDeviceInfo)(device, what, bytes, answer, needed);
  if (what == CL_DEVICE_PLATFORM) strict_driver.opened = device;
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE) lower<cl_ulong>(answer, strict_driver.largest_buffer);
  if (what == CL_DEVICE_ADDRESS_BITS) lower(answer, strict_driver.address_bits);
  return status;
}

STAND_IN cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                                         size_t bytes, void* answer, size_t* needed) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, bytes, answer, needed);
  if (what == CL_KERNEL_WORK_GROUP_SIZE) lower(answer, strict_driver.kernel_work_group);
  return status;
}

STAND_IN cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
  if (bytes <= strict_driver.largest_buffer) return REAL(clCreateBuffer)(context, flags, bytes, host, status);
  *status = CL_INVALID_BUFFER_SIZE;
  return nullptr;
}

STAND_IN cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                       const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                                       const cl_event* wait_list, cl_event* event) {
  std::size_t group = 1;
  for (cl_uint d = 0; d < dimensions; ++d) group *= local[d];
  if (group > strict_driver.kernel_work_group) return CL_INVALID_WORK_GROUP_SIZE;
  // AMD's driver holds to 32 bits whatever the size of its addresses.
  if (global[0] >> std::min<cl_uint>(strict_driver.address_bits, 32) != 0) return CL_INVALID_GLOBAL_WORK_SIZE;
  strict_driver.work_items += global[0];
  strict_driver.last_work_group = group;
  if (strict_driver.skips_launches) return CL_SUCCESS;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
