#pragma once

// Sorts and running totals. Sorting is always stable, and NaN counts as the largest value.

#include <plait/arguments.hpp>

namespace plait {

[[nodiscard]] PLAIT_API ValuesAndIndices sort(const Tensor& x, Dim dim = -1, Flag descending = false);
[[nodiscard]] PLAIT_API Tensor argsort(const Tensor& x, Dim dim = -1, Flag descending = false);
/// The `k` largest, or least, in order.
[[nodiscard]] PLAIT_API ValuesAndIndices topk(const Tensor& x, std::int64_t k, Dim dim = -1, Flag largest = true);

// Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor cumsum(const Tensor& x, Dim dim, DTypeOption = {});
[[nodiscard]] PLAIT_API Tensor cumprod(const Tensor& x, Dim dim, DTypeOption = {});

}  // namespace plait
