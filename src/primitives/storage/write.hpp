#pragma once

#include "fusion/long_chain.hpp"
#include "primitives/common.hpp"

namespace plait {

/// Throws unless `target` can be written element by element.
void check_distinct_elements(const char* operation, const Tensor& target);

/// Writes `source`, broadcast and converted, to `target`, and records that for autograd. Returns `target`.
const Tensor& write(const char* operation, const Tensor& target, Tensor source);

/// Writes the `result` of the in-place `operation` to its operand `x`, with the history that it has. Returns `x`.
const Tensor& store_result(const char* operation, const Tensor& x, Tensor result);

/// `x op= b` in one loop, if nothing is converted or recorded. A short one is not deferred, and so would take two.
bool try_arithmetic(const char* name, Op op, const Tensor& x, const Operand& b);

/// Writes with no checks and no record, to a tensor that no user has seen. Moving in the last handle of a pending
/// `source` saves it from ever being stored.
void overwrite(const Tensor& target, Tensor source);

/// For a write of a batched value to a tensor that is not.
[[noreturn]] void fail_to_share(const char* operation);

inline bool shares_storage(const Tensor& a, const Tensor& b) { return example_of(a).buffer == example_of(b).buffer; }

using fusion::LongChain;

/// `value` as a tensor on the device of `target`.
Tensor source_for(const char* operation, const Tensor& target, const Operand& value);

/// `source` without the leading dimensions of size 1 that it has beyond `rank`, which assignment ignores.
Tensor without_extra_ones(Tensor source, std::size_t rank);

}  // namespace plait
