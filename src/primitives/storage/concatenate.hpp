#pragma once

#include "primitives/support/slabs.hpp"

namespace plait {

/// The `parts`, one after another along `dim`, which fill a tensor like `whole` exactly.
Tensor concatenate(const char* name, const std::vector<Tensor>& parts, std::size_t dim, const Blueprint& whole);

}  // namespace plait
