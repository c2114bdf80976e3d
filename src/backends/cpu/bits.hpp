#pragma once

#include <cstdint>

#include "core/dtypes.hpp"

namespace plait::cpu {

/// Calls `f(Bits{})` with the unsigned integer as wide as `dtype`: four versions of a loop serve every dtype.
template <class F>
decltype(auto) visit_bits(DType dtype, F&& f) {
  switch (element_size(dtype)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    case 8: return f(std::uint64_t{});
    default: fail_no_kernel("copy", dtype);
  }
}

}  // namespace plait::cpu
