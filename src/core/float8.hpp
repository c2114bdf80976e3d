#pragma once
// Conversions of the float8 dtypes, written without branches so that loops of them vectorise.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/dtype_table.hpp"

namespace plait {

/// How the seven bits of a float8's magnitude, its code, relate to the bits of a float32.
struct Float8Format {
  constexpr explicit Float8Format(DType dtype) : Float8Format(kDTypes[static_cast<int>(dtype)].format) {}
  constexpr explicit Float8Format(const FloatFormat& format)
      : least_normal(static_cast<std::uint32_t>(1 / format.eps)),
        greatest(static_cast<std::uint32_t>(format.greatest_bits)),
        shift(23 - std::countr_zero(least_normal)),
        rebias(std::bit_cast<std::uint32_t>(static_cast<float>(format.tiny / 2))),
        rounder(static_cast<float>(format.tiny * format.eps * 0x1p23)),
        specials(format.specials) {}

  std::uint32_t least_normal;
  std::uint32_t greatest;
  /// A normal number's float32 has the bits `(code << shift) + rebias`.
  std::uint32_t shift;
  std::uint32_t rebias;
  /// Its last place is the least subnormal, so adding it rounds to one and leaves the code in the low bits.
  float rounder;
  Specials specials;
};

template <DType kDType>
[[gnu::always_inline]] inline float from_float8(std::uint32_t bits) {
  constexpr Float8Format kFormat(kDType);
  const std::uint32_t code = bits & 0x7fU;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(code)) * (kFormat.rounder * 0x1p-23F);
  std::uint32_t word = (code << kFormat.shift) + kFormat.rebias;
  word = code < kFormat.least_normal ? std::bit_cast<std::uint32_t>(subnormal) : word;
  if constexpr (kFormat.specials == Specials::ieee) word = code == kFormat.greatest ? 0x7f800000U : word;
  const bool is_nan = kFormat.specials == Specials::unsigned_zero ? bits == 0x80 : code > kFormat.greatest;
  return std::bit_cast<float>((is_nan ? 0x7fc00000U : word) | (bits & 0x80U) << 24);
}

template <DType kDType>
[[gnu::always_inline]] inline std::uint8_t to_float8(float value) {
  constexpr Float8Format kFormat(kDType);
  const std::uint32_t size = std::bit_cast<std::uint32_t>(value) & 0x7fffffffU;
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 24) & 0x80U;
  const std::uint32_t rebiased = size - kFormat.rebias;
  const std::uint32_t normal =
      (rebiased + (1U << (kFormat.shift - 1)) - 1 + ((rebiased >> kFormat.shift) & 1)) >> kFormat.shift;
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + kFormat.rounder) -
                                  std::bit_cast<std::uint32_t>(kFormat.rounder);
  const std::uint32_t code = size < kFormat.rebias + (1U << 23) ? subnormal : normal;
  if constexpr (kFormat.specials == Specials::unsigned_zero) {
    return code > kFormat.greatest ? 0x80 : code | (code == 0 ? 0 : sign);
  } else {
    return (size > 0x7f800000U ? 0x7f : std::min(code, kFormat.greatest)) | sign;
  }
}

}  // namespace plait
