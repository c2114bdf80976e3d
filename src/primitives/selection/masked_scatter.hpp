#pragma once

#include "primitives/common.hpp"

namespace plait {

/// A row-major copy of `x` with the first elements of the vector `source` where `mask`, of the shape of `x`, holds.
Tensor spread_by_mask(In x, In mask, In source);

}  // namespace plait
