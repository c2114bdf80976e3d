#pragma once

// The convolutions that have a faster way than a product of patches.

#include "backends/cpu/convolution/convolution.hpp"

namespace plait::cpu::conv {

/// Whether each output channel has a single input channel, and they are too few to fill the tile of a product.
inline bool is_depthwise(const Convolution& c) { return c.in == 1 && c.out <= 4 && !c.has_depth(); }
void convolve_depthwise(const Convolution& c, const float* x, const float* weight, const float* bias, float* y);
void convolve_depthwise_transposed(const Convolution& c, const float* y, const float* weight, const float* bias,
                                   float* x);
void correlate_depthwise(const Convolution& c, const float* x, const float* y, float* weight);

/// Whether Winograd's F(2x2, 3x3) applies, and saves more than its transforms cost.
bool suits_winograd(const Convolution& c);
/// Returns false if an output is not finite: the transforms can turn an infinity into NaN, or overflow early. Also
/// returns false for a weight on which the direct method is more accurate: see evenness.hpp.
bool convolve_by_winograd(const Convolution& c, const float* x, const float* weight, const float* bias, float* y);
/// Also returns false if there are too few tiles to repay the transform of the result.
bool correlate_by_winograd(const Convolution& c, const float* x, const float* y, float* weight);

}  // namespace plait::cpu::conv
