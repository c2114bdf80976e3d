#pragma once

// Mixed precision. Under autocast, products and convolutions run in half precision, and the operations that need
// float32's range run in that. float64 and integer tensors, in-place forms and the backward pass are left alone.
//
// The settings belong to one thread and one type of device. Of a `device` argument only the type counts.

#include <map>
#include <optional>
#include <vector>

#include <plait/checkpoint.hpp>
#include <plait/optim/optimizer.hpp>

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

namespace amp {

/// The options of `GradScaler`.
struct GradScalerOptions {
  double init_scale = 65536;
  /// What the scale is multiplied by after `growth_interval` iterations in a row with finite gradients. Above 1.
  double growth_factor = 2;
  /// What it is multiplied by after any other iteration. Below 1.
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;
  /// A scaler that is not enabled scales nothing, and takes every step.
  bool enabled = true;
};

/// Multiplies a loss by a large number, so that its float16 gradients do not underflow, and finds the largest number
/// at which they do not overflow either. One scaler serves any devices and optimisers. An iteration is
///
///     scaler.scale(loss).backward();
///     scaler.step(optimizer);
///     scaler.update();
///
/// Calls in another order are an AutogradError.
class PLAIT_API GradScaler {
 public:
  /// Throws ValueError if an option is out of range.
  explicit GradScaler(const GradScalerOptions& options = {});

  /// `output` times the scale. A half-precision loss of no dimensions gives float32.
  [[nodiscard]] Tensor scale(const Tensor& output);
  [[nodiscard]] std::vector<Tensor> scale(const std::vector<Tensor>& outputs);
  /// Divides the optimiser's gradients by the scale, in place, so that they can be clipped or read before `step`.
  /// Throws ValueError if one is float16.
  void unscale_(const optim::Optimizer& optimizer) { unscale_for(&optimizer, optimizer.parameters()); }
  /// Unscales the gradients if that is still to do, and takes a step unless one had an infinity or a NaN. Returns
  /// whether it took it. On a GPU it waits for the gradients, and reads one number.
  bool step(optim::Optimizer& optimizer);
  /// Ends the iteration, after every optimiser's `step`, and adjusts the scale or sets it to `new_scale`.
  void update(std::optional<double> new_scale = {});

  /// The `enabled` option.
  [[nodiscard]] bool is_enabled() const noexcept { return enabled_; }
  /// 1 if the scaler is not enabled.
  [[nodiscard]] double get_scale() const noexcept { return enabled_ ? scale_ : 1; }
  /// The options of these names.
  [[nodiscard]] double get_growth_factor() const noexcept { return growth_factor_; }
  [[nodiscard]] double get_backoff_factor() const noexcept { return backoff_factor_; }
  [[nodiscard]] std::int64_t get_growth_interval() const noexcept { return growth_interval_; }
  /// These change them, and throw ValueError for a negative or infinite number. A factor of 1 is allowed here.
  void set_growth_factor(double factor);
  void set_backoff_factor(double factor);
  void set_growth_interval(std::int64_t interval);

  /// The scale, the options and the count towards `growth_interval`, under PyTorch's names; empty if not enabled.
  [[nodiscard]] Checkpoint state_dict() const;
  /// Takes what `state_dict` gave, unless the scaler is not enabled. If that does not fit, it throws and changes
  /// nothing.
  void load_state_dict(const Checkpoint& saved);

 protected:
  /// `unscale_` for an optimiser of any class, which is known by its address.
  void unscale_for(const void* optimizer, const std::vector<Tensor>& parameters);
  /// All of `step` but the step itself, for such an optimiser. Returns whether to take it.
  bool allows_step(const void* optimizer, const std::vector<Tensor>& parameters);

 private:
  /// What is known of an optimiser from its `unscale_` until `update`.
  struct Unscaled {
    bool has_overflowed();

    /// 0 if every gradient was finite, and else NaN. Undefined if there were none.
    Tensor check;
    bool has_stepped = false;
  };

  void check_has_scaled(const char* operation) const;
  void set_scale(double scale);

  bool enabled_;
  bool has_scaled_ = false;
  float scale_ = 1;
  double growth_factor_;
  double backoff_factor_;
  std::int64_t growth_interval_;
  std::int64_t finite_iterations_ = 0;
  std::map<const void*, Unscaled> unscaled_;
};

}  // namespace amp
}  // namespace plait
