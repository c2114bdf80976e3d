#pragma once

#include "ir/window.hpp"
#include "primitives/common.hpp"

namespace plait {

/// The windows of `images[..., channels, rows, columns]`, as `[..., channels * taps, windows]`.
Tensor to_patches(In images, const Window& window);
/// Its adjoint.
Tensor sum_patches(In patches, const Window& window);

}  // namespace plait
