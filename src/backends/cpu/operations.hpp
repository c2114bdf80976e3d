#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

// The Backend methods of the same names. Each gives the same bits at any thread count.

void matmul(Product& product);
void gather(Selection& selection);
void scatter(Selection& selection, Combine combine);
void scan(const Scan& scan);
void sort(const Sort& sort);

}  // namespace plait::cpu
