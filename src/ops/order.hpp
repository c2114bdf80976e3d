#pragma once

#include "primitives/common.hpp"

namespace plait {

/// `sort(rows).indices` at each of `ranks`, an int64 vector, for rows that are not empty. The CPU finds a few without
/// sorting.
Tensor places_in_order(const Tensor& rows, const Tensor& ranks);

}  // namespace plait
