#pragma once

// The public norms that these are named after, which also leave what they `measured` there unless that is null.

#include <plait/nn/normalization.hpp>

#include "primitives/layers/norm.hpp"

namespace plait::nn::functional {

Tensor measuring_layer_norm(In x, const Shape& normalized_shape, const NormOptions& options, Moments* measured);
Tensor measuring_group_norm(In x, int64_t num_groups, const NormOptions& options, Moments* measured);
/// Out of training it measures nothing.
Tensor measuring_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options, Moments* measured);

}  // namespace plait::nn::functional
