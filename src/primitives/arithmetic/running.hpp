#pragma once

// Scans whose state is more than a total. Their tensors have a dimension.

#include "primitives/common.hpp"

namespace plait {

/// What `ir::RunningExtremes` describes.
ValuesAndIndices running_extremes(In x, std::size_t dim, bool is_max);

/// What `ir::RunningLogSums` describes.
Tensor running_log_sums(In x, std::size_t dim);

}  // namespace plait
