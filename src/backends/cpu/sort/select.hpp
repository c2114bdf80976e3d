#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

/// Writes only the index that a sort would put at place `rank` of each row, so `indices` is `[rows]`. It neither copies
/// a row nor takes memory that grows with one.
void select_place(const Sort& sort, int64_t rank);

}  // namespace plait::cpu
