#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

// See ir/descriptors/search.hpp for what each gives.

std::optional<Array> mask_places(const Array& mask);
std::optional<Array> mask_elements(const Array& x, const Array& mask);
bool takes_count_values(const Array& x, int64_t most_bins);
std::optional<Array> count_values(const Array& x, int64_t least, int64_t bins);
/// Also nothing if a count is negative or their sum overflows.
std::optional<Array> repeat_places(const char* operation, const Array& counts);
bool takes_sort_first(const Array& x, bool descending, int64_t count);
std::optional<std::array<Array, 2>> sort_first(const Array& x, bool descending, int64_t count);
bool takes_select_rank(const Array& x, bool descending);
std::optional<Array> select_rank(const Array& x, bool descending, int64_t rank);
std::optional<Array> search_sorted(const Array& sequence, const Array& values, DType dtype, bool right);

}  // namespace plait::kernels
