#pragma once

// A random number is a function of the seed and its place in the stream, so it is elementwise work like any other.

#include <cmath>

#include "primitives/common.hpp"

namespace plait {

/// 64 bits, as int64, for each of the `places` after those that `state` has drawn.
inline Tensor random_bits(const char* operation, In places, const Generator::State& state) {
  return elementwise(operation, {Op::philox, int64, int64},
                     {places + static_cast<int64_t>(state.drawn), static_cast<int64_t>(state.seed)});
}

/// The low `digits` bits as a binary fraction.
inline Tensor fraction(In bits, int digits, DType dtype) {
  const Tensor word = digits < 32 ? bits.to(int32) : bits;
  return (word & ((int64_t{1} << digits) - 1)).to(dtype) * std::ldexp(1.0, -digits);
}

}  // namespace plait
