#pragma once

#include "ir/resampling.hpp"
#include "primitives/common.hpp"

namespace plait {

/// Resizes `x[batch, channels, places...]`, with a Resampling for each of one to three dimensions of places.
Tensor resize_places(In x, std::vector<Resampling> places);

}  // namespace plait
