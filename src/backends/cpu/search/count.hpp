#pragma once

// From integers to how often each occurs, and back.

#include <cstdint>

#include <plait/dtype.hpp>

namespace plait::cpu {

/// Sets `counts[k]` to how many of the `size` dense integers equal `least + k`, for each `k` below `bins`.
void count_values(const void* in, DType dtype, std::int64_t size, std::int64_t least, std::int64_t bins,
                  std::int64_t* counts);

/// The sum of `counts`, or -1 if one is negative or the sum overflows.
std::int64_t total_count(const std::int64_t* counts, std::int64_t size);

/// Writes each place `k`, in order, `counts[k]` times. `total` is their `total_count`.
void repeat_places(const std::int64_t* counts, std::int64_t size, std::int64_t total, std::int64_t* out);

}  // namespace plait::cpu
