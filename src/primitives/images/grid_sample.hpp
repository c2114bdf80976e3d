#pragma once

#include "ir/descriptors/sampling.hpp"
#include "primitives/common.hpp"

namespace plait {

/// `x[batch, channels, places...]` at the points of `grid[batch, places..., coordinates]`, which has its dtype.
Tensor sample_grid(In x, In grid, const ir::Sampling& sampling);

}  // namespace plait
