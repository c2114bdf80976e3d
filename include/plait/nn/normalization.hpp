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

/// `batch_norm` whose batch, in training, is those of all the ranks together. It and its gradient are then collective
/// calls. @unbound
[[nodiscard]] PLAIT_API Tensor sync_batch_norm(const Tensor& input, const Tensor& running_mean,
                                               const Tensor& running_var, const BatchNormOptions& options = {});

struct InstanceNormOptions {
  Tensor running_mean = {};
  Tensor running_var = {};
  Tensor weight = {};
  Tensor bias = {};
  /// Uses each sample's own statistics, and moves any running ones towards their means over the batch.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};
/// Normalises each channel of each sample of `[batch, channels, more...]`. The other tensors have an element for each
/// channel. @unbound
[[nodiscard]] PLAIT_API Tensor instance_norm(const Tensor& input, const InstanceNormOptions& options = {});

struct ResponseNormOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1.0;
};
/// `input / (k + alpha * m) ** beta`, where `m` is the mean square of `size` neighbouring channels. @positional
[[nodiscard]] PLAIT_API Tensor local_response_norm(const Tensor& input, std::int64_t size,
                                                   const ResponseNormOptions& options = {});
/// `local_response_norm` as PyTorch's `CrossMapLRN2d` has it: the first channel counts as a neighbour of all, and an
/// even `size` has a neighbour fewer. @positional
[[nodiscard]] PLAIT_API Tensor cross_map_lrn2d(const Tensor& input, std::int64_t size,
                                               const ResponseNormOptions& options = {});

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
