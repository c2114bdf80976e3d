#pragma once

#include "core/dtypes.hpp"

namespace plait::cpu {

/// Whether `select_by_comparing` takes so many rows of this length, and is the quickest way.
bool suits_comparing(DType dtype, int64_t rows, int64_t length);

/// The place in each dense row of the element that a stable sort would put at `rank`.
void select_by_comparing(const void* in, DType dtype, int64_t rows, int64_t length, bool descending, int64_t rank,
                         int64_t* places);

}  // namespace plait::cpu
