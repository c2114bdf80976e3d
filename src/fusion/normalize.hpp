#pragma once

// The CPU's kernels for the norms and softmax. They work in float32. Results that have the input's shape have its
// dtype, and the others are float32.

#include <array>

#include "backends/cpu/normalize/normalize.hpp"
#include "fusion/fusion.hpp"

namespace plait::fusion {

using cpu::Norm;

/// Whether the kernel takes `x`, and is likely to be quicker than the composition.
bool suits_norm_kernel(const Norm& norm, const Array& x);

struct Normalized {
  Array out, mean, variance, factor;
};

/// Each of the pointers may be null. Without a shape for them, the statistics are not kept.
Normalized normalize(const Norm& norm, const Array& x, const Array* weight, const Array* bias, const Shape* statistics);

/// Those that are `wanted` of the gradients of `x`, the weight and the bias. The last two have the shape `parameters`,
/// perhaps after a dimension that is still to be summed.
std::array<Array, 3> norm_gradients(const Norm& norm, const Array& x, const Array* weight, const Array& mean,
                                    const Array& factor, const Array& gradient, const Shape& parameters,
                                    std::span<const bool> wanted);

/// As `suits_norm_kernel`, for a softmax along the last dimension.
bool suits_softmax_kernel(const Array& x);
Array softmax(const Array& x, bool is_log, bool allows_empty_rows);
Array softmax_gradient(const Array& y, const Array& gradient, bool is_log);

}  // namespace plait::fusion
