#pragma once

#include "backends/cpu/selection/runs.hpp"
#include "ir/backend.hpp"

namespace plait::cpu {

/// A gather, or any kind of scatter.
void transfer(Selection& selection, Move move, double factor = 1);

}  // namespace plait::cpu
