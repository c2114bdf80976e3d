#pragma once

#include "casters.hpp"

namespace plait::python {

/// An object that offers the memory of `x` by DLPack and, on the CPU, by the buffer protocol.
nb::object lend(const Tensor& x, void* stream = nullptr);

}  // namespace plait::python
