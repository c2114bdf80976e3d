#pragma once

#include "ir/descriptors/sampling.hpp"
#include "primitives/common.hpp"

namespace plait {

/// Resizes `x[batch, channels, places...]`, with a Band for each dimension of places. One with no rows leaves its
/// dimension alone.
Tensor filter_places(In x, std::vector<ir::Band> bands);

/// The same for `uint8` images, in Pillow's fixed-point arithmetic: columns first, and each pass rounded to bytes.
Tensor filter_bytes(In x, std::vector<ir::Band> bands);

}  // namespace plait
