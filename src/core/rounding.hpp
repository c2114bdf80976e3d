#pragma once

#include <cstdint>

namespace plait {

/// How many whole or part `step`s make up `count`. `step` is positive, and may be as large as its type allows.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return count / step + (count % step > 0 ? 1 : 0);
}

/// The least multiple of `step` that is not below `count`.
constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) { return divide_up(count, step) * step; }

}  // namespace plait
