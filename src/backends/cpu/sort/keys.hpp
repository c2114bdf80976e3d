#pragma once

#include <cstdint>
#include <limits>

#include "core/dtypes.hpp"

namespace plait::cpu {

/// Turns elements into unsigned keys that ascend in the wanted order, and are equal where the elements tie.
template <class Bits>
class Keys {
 public:
  Keys(DType dtype, bool descending)
      : greatest_(static_cast<Bits>(traits(dtype).format.greatest_bits)),
        flip_((descending ? kOnes : 0) ^ (is_signed_integer(dtype) ? kSign : 0)) {}

  Bits operator()(Bits bits) const {
    if (greatest_ == 0) return bits ^ flip_;
    const Bits magnitude = bits & ~kSign;
    const Bits negative = bits >= kSign ? kOnes : 0;
    const Bits key = kSign + ((magnitude ^ negative) - negative);
    // A float8 with no magnitude to spare has its NaN in the place of a negative zero.
    const bool is_nan = magnitude > greatest_ || (sizeof(Bits) == 1 && greatest_ == kSign - 1 && bits == kSign);
    return (is_nan ? kOnes : key) ^ flip_;
  }

 private:
  static constexpr Bits kOnes = std::numeric_limits<Bits>::max();
  static constexpr Bits kSign = kOnes / 2 + 1;

  Bits greatest_;  // 0 for integers
  Bits flip_;
};

}  // namespace plait::cpu
