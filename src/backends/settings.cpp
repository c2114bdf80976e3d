#include <atomic>

#include <plait/runtime.hpp>

#include "backends/registry.hpp"
#include "core/fail.hpp"
#include "runtime/thread_local.hpp"
#include "runtime/threads.hpp"

namespace plait {
namespace {

std::atomic<DType> default_dtype = float32;

// Clang leaves an atomic to libatomic unless its type is aligned to its size.
struct alignas(sizeof(Device)) AlignedDevice {
  Device device;
};
std::atomic<AlignedDevice> default_device;
PLAIT_QUICK_THREAD_LOCAL constinit thread_local std::optional<Device> device_of_thread;

}  // namespace

void set_default_dtype(DType dtype) {
  if (!is_floating_point(dtype)) fail<TypeError>("set_default_dtype: {} is not a floating dtype", dtype);
  if (is_float8(dtype)) fail<TypeError>("set_default_dtype: {} is only for storage", dtype);
  default_dtype = dtype;
}

DType get_default_dtype() noexcept { return default_dtype.load(std::memory_order_relaxed); }

void set_default_device(Device device) {
  backend_of(device);  // throws if it is missing
  default_device = {device};
}

Device get_default_device() noexcept {
  return device_of_thread.value_or(default_device.load(std::memory_order_relaxed).device);
}

DefaultDevice::DefaultDevice(Device device) : before_(device_of_thread) {
  backend_of(device);  // throws if it is missing
  device_of_thread = device;
}

DefaultDevice::~DefaultDevice() { device_of_thread = before_; }

void set_num_threads(int count) {
  constexpr int kMostThreads = 4096;
  if (count < 1 || count > kMostThreads)
    fail<ValueError>("set_num_threads: the count must be from 1 to {}, not {}", kMostThreads, count);
  set_thread_count(count);
}

int get_num_threads() { return thread_count(); }

}  // namespace plait
