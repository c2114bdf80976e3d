#pragma once

#include <optional>

#include "array/array.hpp"
#include "ir/descriptors/norm.hpp"

namespace plait::kernels {

/// The result and, if there is a shape for the `statistics`, the mean, the variance and the factor. Pointers may be
/// null.
std::optional<std::array<Array, 4>> normalize(const ir::NormSets& sets, const Array& x, const Array* weight,
                                              const Array* bias, const Shape* statistics);
/// Those that are `wanted` of the gradients of `x`, the weight and the bias. The last two have the shape `parameters`,
/// perhaps after a dimension that is still to be summed.
std::optional<std::array<Array, 3>> norm_gradients(const ir::NormSets& sets, const Array& x, const Array* weight,
                                                   const Array* mean, const Array& factor, const Array& gradient,
                                                   const Shape& parameters, std::span<const bool> wanted);

}  // namespace plait::kernels
