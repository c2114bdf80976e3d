#pragma once

// Clipping gradients in place. A parameter without a gradient is skipped.

#include <vector>

#include <plait/tensor.hpp>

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

/// Clamps each element of the gradients to within `clip_value` of 0.
PLAIT_API void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace plait::nn::utils
