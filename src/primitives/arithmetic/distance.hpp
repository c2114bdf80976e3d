#pragma once

#include "primitives/common.hpp"

namespace plait {

/// The `[..., n, m]` distances in the p-norm, summed from the differences between the points `a[..., n, width]` and
/// `b[..., m, width]`.
Tensor direct_distances(In a, In b, double p);

/// Whether Euclidean distances are found sooner from a matrix product.
bool is_quicker_by_product(In a, In b);

}  // namespace plait
