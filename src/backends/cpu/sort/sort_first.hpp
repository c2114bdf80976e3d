#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

/// Writes only the first `count` of each sorted row, at least one, so the results are `[rows, count]`.
void sort_first(const Sort& sort, int64_t count);

}  // namespace plait::cpu
