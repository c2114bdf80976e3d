#pragma once

// The CPU's kernels for finding, counting and measuring. Every array here is on the CPU.

#include <optional>

#include "backends/cpu/search/distance.hpp"
#include "fusion/fusion.hpp"

namespace plait::fusion {

using cpu::Metric;

/// The row-major places that the bool `mask` chooses.
Array chosen_places(const Array& mask);
/// The elements of `x` that `mask`, of the same shape, chooses.
Array chosen_elements(const Array& x, const Array& mask);

/// How many of the integers `x` equal each of the `bins` numbers from `least` up.
Array count_values(const Array& x, int64_t least, int64_t bins);
/// Each place of the int64 vector `counts`, as often as it says. Nothing if one is negative or their sum overflows.
std::optional<Array> repeat_places(const char* operation, const Array& counts);

/// The first `count` of each row of `sort(x, descending)`; at least one.
std::pair<Array, Array> sort_first(const Array& x, bool descending, int64_t count);
/// The indices at place `rank` of each row of `sort(x, descending)`, with a last size of 1.
Array select_place(const Array& x, bool descending, int64_t rank);
/// The places of `values` in a sorted vector, or in matching rows. Both have elements, of one dtype.
Array search_sorted(const Array& sequence, const Array& values, bool right);

/// The gradient of the floating `factors`, which are not empty, given that of the running products along their last
/// dimension or else, with one element for each row, of the whole products.
Array product_gradient(const Array& factors, const Array& gradient, bool is_running);

// For float32 or float64 points `[..., n, width]` and `[..., m, width]`, with equal batch dimensions and no size of 0.

Array point_distances(const Array& a, const Array& b, Metric metric);
/// For each point of `a`, the sum of its differences from the points of `b`, times the `[..., n, m]` weights.
Array weighted_gaps(const Array& a, const Array& b, const Array& weights);

}  // namespace plait::fusion
