#pragma once

#include <cstdint>

#include <plait/dtype.hpp>

namespace plait::cpu {

/// Calls `f(Bits{})` with the unsigned integer as wide as `dtype`: four versions of a loop in place of thirteen.
template <class F>
decltype(auto) visit_bits(DType dtype, F&& f) {
  switch (element_size(dtype)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    default: return f(std::uint64_t{});
  }
}

}  // namespace plait::cpu
