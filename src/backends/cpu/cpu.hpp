#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

/// Never destroyed, so that tensors with static lifetime can be freed at exit.
Backend& backend();

// Its methods of the same names. Each gives the same bits at any thread count.

void matmul(Product& product);
void gather(Selection& selection);
void scatter(Selection& selection, Combine combine);
void scan(const Scan& scan);
void sort(const Sort& sort);

}  // namespace plait::cpu
