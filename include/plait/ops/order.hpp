#pragma once

// Sorts, running totals and differences. Sorting is always stable, and NaN counts as the largest value.

#include <plait/arguments.hpp>

namespace plait {

/// The elements in order along `dim`, and the places that they came from.
[[nodiscard]] PLAIT_API ValuesAndIndices sort(const Tensor& x, Dim dim = -1, Flag descending = false);
/// The indices of `sort`.
[[nodiscard]] PLAIT_API Tensor argsort(const Tensor& x, Dim dim = -1, Flag descending = false);
/// The `k` largest along `dim`, or least, in order. Throws ValueError if there are fewer.
[[nodiscard]] PLAIT_API ValuesAndIndices topk(const Tensor& x, std::int64_t k, Dim dim = -1, Flag largest = true);

/// The running sum along `dim`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor cumsum(const Tensor& x, Dim dim, DTypeOption = {});
/// The running product along `dim`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor cumprod(const Tensor& x, Dim dim, DTypeOption = {});

/// Each place along `dim` less the one before it, `n` times over; for bools, whether they differ. Unless `n` is 0,
/// `prepend` and `append` are first joined to `x`; a number fills one place.
[[nodiscard]] PLAIT_API Tensor diff(const Tensor& x, std::int64_t n = 1, Dim dim = -1,
                                    const std::optional<Operand>& prepend = {},
                                    const std::optional<Operand>& append = {});

}  // namespace plait
