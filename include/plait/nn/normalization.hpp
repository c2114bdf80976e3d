#pragma once

// Half precision is computed in float32 and rounded once, and may have float32 parameters.

#include <cstdint>
#include <optional>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct NormOptions {
  /// Multiplies the normalised values.
  Tensor weight = {};
  /// Is added after that.
  Tensor bias = {};
  /// Is added to the variance.
  double eps = 1e-5;
};

/// Gives mean 0 and variance 1 over the last dimensions. Those, the weight and the bias have `normalized_shape`.
/// @positional
[[nodiscard]] PLAIT_API Tensor layer_norm(const Tensor& input, const Shape& normalized_shape,
                                          const NormOptions& options = {});

/// Gives mean 0 and variance 1 to each of `num_groups` runs of channels in each sample of `[batch, channels, more...]`.
/// The weight and the bias have an element for each channel. @positional
[[nodiscard]] PLAIT_API Tensor group_norm(const Tensor& input, std::int64_t num_groups,
                                          const NormOptions& options = {});

struct RmsNormOptions {
  Tensor weight = {};
  /// Is added to the mean square; unless told, float64's epsilon for float64 and float32's for the rest.
  std::optional<double> eps = {};
};
/// Divides by the root mean square over the last dimensions. Those and the weight have `normalized_shape`. @positional
[[nodiscard]] PLAIT_API Tensor rms_norm(const Tensor& input, const Shape& normalized_shape,
                                        const RmsNormOptions& options = {});

struct BatchNormOptions {
  Tensor weight = {};
  Tensor bias = {};
  /// Uses the batch's own statistics, and updates the running ones in place unless both are undefined.
  bool training = false;
  /// The batch's share in that update. The running variance is unbiased.
  double momentum = 0.1;
  double eps = 1e-5;
};
/// Normalises each channel of `[batch, channels, more...]`. The other tensors have an element for each channel.
/// @unbound
[[nodiscard]] PLAIT_API Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                                          const BatchNormOptions& options = {});

struct NormalizeOptions {
  Number p = 2;
  Dims dim = 1;
  double eps = 1e-12;
};
/// `input` over its `p`-norm along `dim`, or over `eps` if that is larger. @unbound
[[nodiscard]] PLAIT_API Tensor normalize(const Tensor& input, const NormalizeOptions& options = {});

struct CosineSimilarityOptions {
  Dim dim = 1;
  /// The least that a length is taken to be.
  double eps = 1e-8;
};
/// The cosine of the angle between the vectors along `dim`; `x1` and `x2` broadcast. @positional
[[nodiscard]] PLAIT_API Tensor cosine_similarity(const Tensor& x1, const Tensor& x2,
                                                 const CosineSimilarityOptions& options = {});

}  // namespace plait::nn::functional
