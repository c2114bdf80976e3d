#pragma once

// Tools for a model's parameters and gradients. Clipping works in place, and skips a parameter without a gradient.

#include <utility>
#include <vector>

#include <plait/nn/containers.hpp>
#include <plait/saved_tensors.hpp>

namespace plait::nn::utils {

struct ClipGradNormOptions {
  double norm_type = 2;
  /// Throws ValueError, and changes nothing, if the norm is infinite or NaN.
  bool error_if_nonfinite = false;
};

/// Scales the gradients down so that their norm, as one vector, is at most `max_norm`. Returns the norm that they had,
/// in at least float32.
PLAIT_API Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                                 ClipGradNormOptions options = {});

/// The two halves of `clip_grad_norm_`: the norm of any tensors as one vector, and the scaling by such a norm.
[[nodiscard]] PLAIT_API Tensor get_total_norm(const std::vector<Tensor>& tensors, ClipGradNormOptions options = {});
PLAIT_API void clip_grads_with_norm_(const std::vector<Tensor>& parameters, double max_norm, const Tensor& total_norm);

/// Clamps each element of the gradients to within `clip_value` of 0.
PLAIT_API void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

/// The elements of all the parameters, one after the other.
[[nodiscard]] PLAIT_API Tensor parameters_to_vector(const std::vector<Tensor>& parameters);
/// Puts each parameter on its part of the storage of `vec`. Throws ShapeError, and changes nothing, if that is short.
PLAIT_API void vector_to_parameters(const Tensor& vec, const std::vector<Tensor>& parameters);

struct FuseBatchNormOptions {
  /// The batch norm's own.
  Tensor weight = {};
  Tensor bias = {};
  double eps = 1e-5;
  /// Whether the layer's outputs are along dimension 1 of its weight, as in a transposed convolution.
  bool transpose = false;
};
/// The weight and the bias of a linear layer or a convolution that also does the work of a batch norm after it, in
/// evaluation. `bias` may be undefined.
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> fuse_batch_norm(const Tensor& weight, const Tensor& bias,
                                                                  const Tensor& running_mean, const Tensor& running_var,
                                                                  const FuseBatchNormOptions& options = {});

/// `layers(input)`, in `segments` runs of layers, with each but the last in an `autograd::checkpoint`. Throws
/// ValueError unless there are from 1 to as many segments as layers.
[[nodiscard]] PLAIT_API Tensor checkpoint_sequential(const Sequential& layers, std::int64_t segments,
                                                     const Tensor& input, autograd::CheckpointOptions options = {});

}  // namespace plait::nn::utils
