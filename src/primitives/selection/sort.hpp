#pragma once

// Sorts, and the parts of a sort that can be had for less. They are stable, and NaN counts as the largest.

#include "primitives/common.hpp"

namespace plait {

/// The first `count` along `dim`, or without a count all of them.
ValuesAndIndices first_in_order(const char* name, In x, std::size_t dim, bool descending, std::optional<int64_t> count);

/// `sort(rows).indices` at each of `ranks`, an int64 vector, for rows that are not empty.
Tensor places_in_order(In rows, In ranks);

}  // namespace plait
