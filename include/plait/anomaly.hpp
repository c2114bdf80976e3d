#pragma once

// Finding where a NaN comes from. See docs/debugging.md.

#include <plait/detail/export.hpp>

namespace plait::autograd {

/// Sets anomaly mode, for all threads. In it each operation notes where it was called, and an AutogradError of a
/// backward pass says so. With `check_nan` a NaN in a gradient is such an error, which also names the operation that
/// made the first NaN of the forward pass. Each result is then computed and read at its call, which is slow.
PLAIT_API void set_detect_anomaly(bool mode, bool check_nan = true);
[[nodiscard]] PLAIT_API bool is_anomaly_enabled() noexcept;
[[nodiscard]] PLAIT_API bool is_anomaly_check_nan_enabled() noexcept;

/// Turns anomaly mode on while it lives.
class DetectAnomaly {
 public:
  [[nodiscard]] explicit DetectAnomaly(bool check_nan = true) { set_detect_anomaly(true, check_nan); }
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
  ~DetectAnomaly() { set_detect_anomaly(was_enabled_, checked_nan_); }

 private:
  bool was_enabled_ = is_anomaly_enabled();
  bool checked_nan_ = is_anomaly_check_nan_enabled();
};

}  // namespace plait::autograd
