#pragma once

// Each function fills a tensor in place, records nothing, and returns it. A weight is `[out, in, kernel...]`.

#include <optional>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::init {

/// Fills with 0, with 1, or with `value`.
PLAIT_API const Tensor& zeros_(const Tensor& x);
PLAIT_API const Tensor& ones_(const Tensor& x);
PLAIT_API const Tensor& constant_(const Tensor& x, Scalar value);
/// Uniform draws from [low, high).
PLAIT_API const Tensor& uniform_(const Tensor& x, double low = 0, double high = 1, const GeneratorOption& options = {});
/// Normal draws.
PLAIT_API const Tensor& normal_(const Tensor& x, double mean = 0, double std = 1, const GeneratorOption& options = {});
/// Normal draws that lie within [low, high]; the bounds are values, not counts of deviations.
PLAIT_API const Tensor& trunc_normal_(const Tensor& x, double mean = 0, double std = 1, double low = -2,
                                      double high = 2, const GeneratorOption& options = {});

/// The factor on a standard deviation that makes up for `nonlinearity`: `"linear"` or a convolution's name,
/// `"sigmoid"`, `"tanh"`, `"relu"`, `"selu"`, or `"leaky_relu"` with its slope (0.01 unless told).
[[nodiscard]] PLAIT_API double calculate_gain(std::string_view nonlinearity, std::optional<double> slope = {});

/// Uniform or normal draws with mean 0 and variance `gain² * 2 / (fan-in + fan-out)`.
PLAIT_API const Tensor& xavier_uniform_(const Tensor& x, double gain = 1, const GeneratorOption& options = {});
PLAIT_API const Tensor& xavier_normal_(const Tensor& x, double gain = 1, const GeneratorOption& options = {});

struct KaimingOptions {
  /// The slope of `"leaky_relu"`.
  double a = 0;
  /// `"fan_in"` or `"fan_out"`.
  std::string_view mode = "fan_in";
  std::string_view nonlinearity = "leaky_relu";
  std::optional<Generator> generator = {};
};
/// Uniform or normal draws with mean 0 and variance `gain² / fan`, where the gain is `calculate_gain`'s.
PLAIT_API const Tensor& kaiming_uniform_(const Tensor& x, const KaimingOptions& options = {});
PLAIT_API const Tensor& kaiming_normal_(const Tensor& x, const KaimingOptions& options = {});

}  // namespace plait::nn::init
