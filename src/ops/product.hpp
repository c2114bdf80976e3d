#pragma once

#include <plait/ops/product.hpp>

#include "primitives/slabs.hpp"

namespace plait {

/// Adds the product into `x` as it is computed, if a kernel can. Otherwise it does nothing and returns false.
bool try_addmm_in_place(In x, In a, In b, const AddmmOptions& options);

}  // namespace plait
