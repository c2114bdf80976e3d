#pragma once

#include "primitives/common.hpp"

namespace plait {

/// As int64, how many elements of an ascending vector, or of the matching row, lie before each of `values`. With
/// `right`, equal ones do.
Tensor places_in_sorted(const char* name, In sequence, const Operand& values, bool right);

}  // namespace plait
