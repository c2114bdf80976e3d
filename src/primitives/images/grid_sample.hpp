#pragma once

#include <plait/nn/resampling.hpp>

#include "ir/descriptors/sampling.hpp"
#include "primitives/common.hpp"

namespace plait {

/// Throws ValueError for an unknown mode.
ir::Sampling sampling_of(const nn::functional::GridSampleOptions& options);

/// `x[batch, channels, places...]` at the points of `grid[batch, places..., coordinates]`, which has its dtype.
Tensor sample_grid(In x, In grid, const ir::Sampling& sampling);

}  // namespace plait
