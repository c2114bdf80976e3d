#pragma once

// The layers that take a quantised matrix. Their arguments have been checked.

#include "primitives/quantized/storage.hpp"

namespace plait {

/// `x @ weight.T + bias`, in the dtype of `x`.
Tensor quantized_affine_map(In x, In weight, In bias);
/// The decoded row for each of the int64 `indices`.
Tensor look_up_quantized_rows(In table, In indices);

}  // namespace plait
