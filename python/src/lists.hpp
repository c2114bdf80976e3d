#pragma once

#include "casters.hpp"

namespace plait::python {

/// A new tensor from a number, a tensor, a NumPy array, or nested sequences of them.
Tensor tensor_from(nb::handle data, const TensorOptions& options);

}  // namespace plait::python
