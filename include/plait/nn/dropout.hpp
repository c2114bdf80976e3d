#pragma once

// Relatives of `dropout`. Each returns `input` itself if `p` is 0 or `training` is false.

#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// `dropout` of whole channels of `[batch, channels, length]` or `[channels, length]`. @in_place
[[nodiscard]] PLAIT_API Tensor dropout1d(const Tensor& input, Number p = 0.5, Flag training = true);
/// `dropout` of whole channels of `[batch, channels, more...]`. The batch is never left out. @in_place
[[nodiscard]] PLAIT_API Tensor dropout2d(const Tensor& input, Number p = 0.5, Flag training = true);
/// `dropout` of whole channels of `[batch, channels, depth, height, width]`, or of one sample. @in_place
[[nodiscard]] PLAIT_API Tensor dropout3d(const Tensor& input, Number p = 0.5, Flag training = true);

/// Sets each element to the floor of `selu` with probability `p`, and then scales and shifts all, so that a mean of 0
/// and a variance of 1 are kept. @in_place
[[nodiscard]] PLAIT_API Tensor alpha_dropout(const Tensor& input, Number p = 0.5, Flag training = false);
/// `alpha_dropout` of whole channels of `[batch, channels, more...]`. @in_place
[[nodiscard]] PLAIT_API Tensor feature_alpha_dropout(const Tensor& input, Number p = 0.5, Flag training = false);

}  // namespace plait::nn::functional
