#pragma once

// From integers to how often each occurs, and back. Counts and places are int64.

#include "primitives/common.hpp"

namespace plait {

/// How many of the integers `x` equal each of the `bins` numbers from `least` up. It holds no others.
Tensor count_values(const char* name, In x, int64_t least, int64_t bins);
/// Whether that is quicker than sorting `x`, for up to `most_bins`.
bool counts_quickly(In x, int64_t most_bins);

/// `bins` totals of `dtype`, to which `terms` are added at the vector `places`.
Tensor bin_totals(const char* name, In places, const Operand& terms, int64_t bins, DType dtype);

/// Each place of the vector `counts`, as often as it says. Undefined if one is negative or their sum overflows.
Tensor repeated_places(const char* name, In counts);

}  // namespace plait
