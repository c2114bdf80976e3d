#pragma once

// The values of a convolution's three maps, in bounded memory. No operand is batched, and no result has a history.

#include "primitives/images/convolution.hpp"

namespace plait {

// Of images.
/// Pending, and in the private order. Nothing if the backend has no such kernel.
std::optional<Tensor> find_output_by_pixels(In x, In weight, In bias, const Filtering& how);
Tensor find_output(In x, In weight, In bias, const Filtering& how);
Tensor find_input(In y, In weight, In bias, const Filtering& how);
Tensor find_weight(In x, In y, const Filtering& how);

Tensor find_output_volume(In x, In weight, In bias, const Filtering& how);
Tensor find_input_volume(In y, In weight, In bias, const Filtering& how);
Tensor find_weight_of_volumes(In x, In y, const Filtering& how);

/// The CPU rounds half precision once. A GPU keeps its fast product.
inline Tensor operand(In x) { return x.defined() && x.device().is_cpu() ? widened(x) : x; }

/// `x` with dimension `dim` split into the groups and the channels of each.
inline Tensor by_group(In x, int64_t dim, int64_t groups) { return x.unflatten(dim, {groups, x.size(dim) / groups}); }

inline Tensor for_each_place(In bias, In images) {
  Shape column = bias.shape();
  column.resize(images.ndim() - 1, 1);
  return bias.view(column);
}
inline Tensor with_bias(In images, In bias) { return bias.defined() ? images + for_each_place(bias, images) : images; }

inline Shape weight_shape(In x, In y, const Filtering& how) {
  return how.shape({y.size(1), x.size(1) / how.groups}, &Slide::kernel);
}

}  // namespace plait
