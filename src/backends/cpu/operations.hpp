#pragma once

#include "backends/cpu/selection/runs.hpp"
#include "ir/backend.hpp"

namespace plait::cpu {

// The Backend methods of the same names. Each gives the same bits at any thread count.

void matmul(Product& product);
void gather(Selection& selection);
void scatter(Selection& selection, Combine combine);
void scan(const Scan& scan);
void sort(const Sort& sort);

/// A gather or a scatter, or one of the moves that only the CPU has.
void transfer(Selection& selection, Move move, double factor = 1);

}  // namespace plait::cpu
