#pragma once

// Route `i` takes row `from[i]` of a floating matrix to row `to[i]` of a result with so many `rows`. Both are vectors
// of int64, and `to` is in range.

#include "primitives/common.hpp"

namespace plait {

/// The sum of the rows that arrive, each times its one of the optional `factors`, in the working type. With
/// `averages_gradient`, the gradient of each row of the table is divided by the number of its routes.
Tensor routed_sums(In table, In from, In to, In factors, int64_t rows, bool averages_gradient = false);

/// For each column, the largest element that arrives, or 0 if none does. The first route wins a tie.
Tensor routed_maxima(In table, In from, In to, int64_t rows);

/// How many of `places` name each of `rows`, as a column.
Tensor arrivals(In places, int64_t rows);

}  // namespace plait
