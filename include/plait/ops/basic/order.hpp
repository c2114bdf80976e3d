#pragma once

// Sorts, running totals and differences. Sorting is always stable, and NaN counts as the largest value.

#include <plait/arguments.hpp>

namespace plait {

/// The elements in order along `dim`, and the places that they came from. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices sort(const Tensor& input, Dim dim = -1, Flag descending = false);
/// The indices of `sort`. @unbound
[[nodiscard]] PLAIT_API Tensor argsort(const Tensor& input, Dim dim = -1, Flag descending = false);
/// The `k` largest along `dim`, or least, in order. Throws ValueError if there are fewer. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices topk(const Tensor& input, std::int64_t k, Dim dim = -1, Flag largest = true);

/// The running sum along `dim`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor cumsum(const Tensor& input, Dim dim, DTypeOption options = {});
/// The running product along `dim`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor cumprod(const Tensor& input, Dim dim, DTypeOption options = {});

}  // namespace plait
