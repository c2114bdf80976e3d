#pragma once

#include "backends/cpu/partition.hpp"

namespace plait::cpu {

/// Calls `f(part, begin, end)` on threads for `parts` even ranges that cover [0, count), always the same ones.
template <class F>
void parallel_parts(int parts, int64_t count, const F& f) {
  const auto one_part = [&](std::size_t task) {
    const int part = static_cast<int>(task);
    f(part, count * part / parts, count * (part + 1) / parts);
  };
  parallel_for(parts, one_part);
}

}  // namespace plait::cpu
