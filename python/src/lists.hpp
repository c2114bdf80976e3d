#pragma once

#include "casters.hpp"

namespace plait::python {

/// A new tensor from a number, a tensor, a NumPy array, or nested sequences of them. `if_empty` is the dtype of a
/// sequence with no numbers.
Tensor tensor_from(nb::handle data, const TensorOptions& options, DType if_empty = get_default_dtype());

}  // namespace plait::python
