#pragma once

// plait does not depend on NumPy, and imports it only to make an array.

#include "casters.hpp"

namespace plait::python {

bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);
/// Of an array or scalar. Throws TypeError if plait has no such dtype.
DType dtype_of_numpy(nb::handle object);
/// False if the array is byte-swapped, unaligned, or has bools that are not 0 or 1.
bool can_share(nb::handle array);
/// On the array's own memory if that can be shared, and else a copy.
Tensor from_numpy(nb::handle array);
/// Likewise, but such a copy is read-only, so that a write that was meant for the array is not lost.
Tensor share_numpy(nb::handle array);

/// A vector on the bytes that `object` offers by the buffer protocol, from `offset`. A negative `count` takes them all.
Tensor from_buffer(nb::handle object, DType dtype, Dim count, Dim offset, bool requires_grad);

}  // namespace plait::python
