#pragma once

// Each function fills a tensor in place, records nothing, and returns it. A weight is `[out, in, kernel...]`.

#include <optional>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::init {

/// Fills with zeros.
PLAIT_API const Tensor& zeros_(const Tensor& tensor);
/// Fills with ones.
PLAIT_API const Tensor& ones_(const Tensor& tensor);
/// Fills with `val`.
PLAIT_API const Tensor& constant_(const Tensor& tensor, Scalar val);
/// Uniform draws from [`a`, `b`). @positional
PLAIT_API const Tensor& uniform_(const Tensor& tensor, double a = 0.0, double b = 1.0,
                                 const GeneratorOption& options = {});
/// Normal draws. @positional
PLAIT_API const Tensor& normal_(const Tensor& tensor, double mean = 0.0, double std = 1.0,
                                const GeneratorOption& options = {});
/// Normal draws that lie within [`a`, `b`]; the bounds are values, not counts of deviations. @positional
PLAIT_API const Tensor& trunc_normal_(const Tensor& tensor, double mean = 0.0, double std = 1.0, double a = -2.0,
                                      double b = 2.0, const GeneratorOption& options = {});

/// Makes a matrix the identity, or as much of that as fits.
PLAIT_API const Tensor& eye_(const Tensor& tensor);
/// Makes the weight of a convolution pass on as many of its input channels as fit, in each of its `groups`.
PLAIT_API const Tensor& dirac_(const Tensor& tensor, std::int64_t groups = 1);
/// `gain` times a uniform draw from the matrices `[out, the rest]` whose rows, or if there are fewer whose columns, are
/// orthonormal. @positional
PLAIT_API const Tensor& orthogonal_(const Tensor& tensor, double gain = 1.0, const GeneratorOption& options = {});
/// Normal draws with mean 0, and zeros in a share `sparsity` of each column of the matrix. @positional
PLAIT_API const Tensor& sparse_(const Tensor& tensor, double sparsity, double std = 0.01,
                                const GeneratorOption& options = {});

/// The factor on a standard deviation that makes up for `nonlinearity`: `"linear"` or a convolution's name,
/// `"sigmoid"`, `"tanh"`, `"relu"`, `"selu"`, or `"leaky_relu"` with its slope (0.01 unless told).
[[nodiscard]] PLAIT_API double calculate_gain(std::string_view nonlinearity, std::optional<double> param = {});

/// Uniform or normal draws with mean 0 and variance `gain² * 2 / (fan-in + fan-out)`. @positional
PLAIT_API const Tensor& xavier_uniform_(const Tensor& tensor, double gain = 1.0, const GeneratorOption& options = {});
PLAIT_API const Tensor& xavier_normal_(const Tensor& tensor, double gain = 1.0, const GeneratorOption& options = {});

struct KaimingOptions {
  /// The slope of `"leaky_relu"`.
  double a = 0.0;
  /// `"fan_in"` or `"fan_out"`.
  std::string_view mode = "fan_in";
  std::string_view nonlinearity = "leaky_relu";
  std::optional<Generator> generator = {};
};
/// Uniform or normal draws with mean 0 and variance `gain² / fan`, where the gain is `calculate_gain`'s. @positional
PLAIT_API const Tensor& kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options = {});
PLAIT_API const Tensor& kaiming_normal_(const Tensor& tensor, const KaimingOptions& options = {});

}  // namespace plait::nn::init
