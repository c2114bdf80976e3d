#pragma once

// Settings of the whole process.

#include <optional>

#include <plait/device.hpp>
#include <plait/dtype.hpp>

namespace plait {

/// The floating dtype that factories use when given none; `float32` at the start. Throws TypeError for any other kind.
PLAIT_API void set_default_dtype(DType dtype);
[[nodiscard]] PLAIT_API DType get_default_dtype() noexcept;

/// The device that factories use when given none; the CPU at the start. Throws DeviceError if it is not present.
PLAIT_API void set_default_device(Device device);
[[nodiscard]] PLAIT_API Device get_default_device() noexcept;

/// Makes `device` the default one on this thread while it lives. Throws DeviceError if it is not present.
class PLAIT_API DefaultDevice {
 public:
  [[nodiscard]] explicit DefaultDevice(Device device);
  DefaultDevice(const DefaultDevice&) = delete;
  DefaultDevice& operator=(const DefaultDevice&) = delete;
  ~DefaultDevice();

 private:
  std::optional<Device> before_;
};

/// How many threads a large CPU operation uses; at the start, as many as the process may run on. Results do not depend
/// on it. Throws ValueError unless `count` is from 1 to 4,096.
PLAIT_API void set_num_threads(int count);
[[nodiscard]] PLAIT_API int get_num_threads();

/// Returns packed weights, and the freed memory that plait keeps for reuse, to the system, on every device in use.
PLAIT_API void empty_cache();

}  // namespace plait
