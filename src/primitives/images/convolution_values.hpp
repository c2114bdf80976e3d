#pragma once

// The values of a convolution's three maps, in bounded memory. No operand is batched, and no result has a history.

#include "primitives/images/convolution.hpp"

namespace plait {

Tensor find_output(In x, In weight, In bias, const Filtering& how);
Tensor find_input(In y, In weight, In bias, const Filtering& how);
Tensor find_weight(In x, In y, const Filtering& how);

/// `x` with dimension `dim` split into the groups and the channels of each.
inline Tensor by_group(In x, int64_t dim, int64_t groups) { return x.unflatten(dim, {groups, x.size(dim) / groups}); }

inline Tensor for_each_place(In bias) { return bias.unsqueeze(1).unsqueeze(2); }
inline Tensor with_bias(In images, In bias) { return bias.defined() ? images + for_each_place(bias) : images; }

inline Shape weight_shape(In x, In y, const Filtering& how) {
  return {y.size(1), x.size(1) / how.groups, how.window.rows.kernel, how.window.columns.kernel};
}

}  // namespace plait
