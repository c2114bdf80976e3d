#pragma once

// Mixed precision. Under autocast, products and convolutions run in half precision, and the operations that need
// float32's range run in that. float64 and integer tensors, in-place forms and the backward pass are left alone.
//
// The settings belong to one thread and one type of device. Of a `device` argument only the type counts.

#include <optional>

#include <plait/device.hpp>
#include <plait/dtype.hpp>

namespace plait {

/// Whether operations on this type of device choose their own precision.
[[nodiscard]] PLAIT_API bool is_autocast_enabled(Device device) noexcept;
/// Turns that on or off. `Autocast` also restores it.
PLAIT_API void set_autocast_enabled(Device device, bool enabled) noexcept;

/// The dtype that autocast lowers products to: at first bfloat16 on the CPU, and float16 on a GPU.
[[nodiscard]] PLAIT_API DType get_autocast_dtype(Device device) noexcept;
/// Throws TypeError unless `dtype` is floating.
PLAIT_API void set_autocast_dtype(Device device, DType dtype);

/// The options of `Autocast`.
struct AutocastOptions {
  /// If it is not given, `get_autocast_dtype` stays as it is.
  std::optional<DType> dtype = {};
  /// False turns autocast off inside a region that has it on.
  bool enabled = true;
};

/// Sets autocast for as long as it lives, as in `const Autocast mixed("cuda", {.dtype = bfloat16});`.
class PLAIT_API Autocast {
 public:
  /// Throws as `set_autocast_dtype` does.
  [[nodiscard]] explicit Autocast(Device device, const AutocastOptions& options = {});
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  Device device_;
  DType dtype_before_;
  bool was_enabled_;
};

}  // namespace plait
