#pragma once

// `plait.Size`, the tuple that a tensor gives for its shape.

#include "casters.hpp"

namespace plait::python {

nb::object to_size(const Shape& shape);
bool is_size(nb::handle object);

}  // namespace plait::python
