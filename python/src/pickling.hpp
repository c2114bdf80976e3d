#pragma once

#include "casters.hpp"

namespace plait::python {

/// What `__reduce__` returns for `self` to be made again by `__setstate__(state)`, under every protocol.
nb::object reduced(nb::handle self, const nb::tuple& state);

}  // namespace plait::python
