#pragma once

#include "casters.hpp"

namespace plait::python {

/// An object that offers the memory of the CPU tensor `x` by the buffer protocol.
nb::object lend(const Tensor& x);

}  // namespace plait::python
