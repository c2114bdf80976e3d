#pragma once

// The activations that are methods too. They need a floating dtype.

#include <plait/arguments.hpp>

namespace plait {

/// 0 where `input` is within `lambd` of 0, else `input`.
[[nodiscard]] PLAIT_API Tensor hardshrink(const Tensor& input, double lambd = 0.5);
/// `input` where it is positive, else `weight * input`. There is one weight, or one for each place of dimension 1.
[[nodiscard]] PLAIT_API Tensor prelu(const Tensor& input, const Tensor& weight);

}  // namespace plait
