#pragma once

#include "array/array.hpp"

namespace plait::kernels {

Array from_host(const void* elements, const Shape& shape, DType dtype, Device device);
/// Writes the elements in row-major order.
void to_host(const Array& x, void* elements);
Array to_device(const Array& x, Device device);

}  // namespace plait::kernels
