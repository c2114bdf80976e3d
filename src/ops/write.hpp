#pragma once

#include "ops/common.hpp"

namespace plait {

/// Throws unless `target` can be written element by element.
void check_distinct_elements(const char* operation, const Tensor& target);

/// Writes `source`, broadcast and converted, to `target`, and records that for autograd. Returns `target`.
const Tensor& write(const char* operation, const Tensor& target, Tensor source);

/// `value` as a tensor on the device of `target`.
Tensor source_for(const char* operation, const Tensor& target, const Operand& value);

/// `source` without the leading dimensions of size 1 that it has beyond `rank`, which assignment ignores.
Tensor without_extra_ones(Tensor source, std::size_t rank);

}  // namespace plait
