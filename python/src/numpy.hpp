#pragma once

// plait does not depend on NumPy, and imports it only to make an array.

#include "casters.hpp"

namespace plait::python {

bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);
/// Of an array or scalar. Throws TypeError if plait has no such dtype.
DType dtype_of_numpy(nb::handle object);
/// On the array's own memory, unless it is byte-swapped, unaligned, or has bools that are not 0 or 1: that is copied.
Tensor from_numpy(nb::handle array);
/// Likewise, but throws ValueError where a copy would lose either side's writes.
Tensor share_numpy(const char* operation, nb::handle array);

}  // namespace plait::python
