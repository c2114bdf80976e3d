#include "core/dtypes.hpp"

#include <algorithm>
#include <bit>
#include <ostream>

#include "core/fail.hpp"
#include "core/float8.hpp"

namespace plait {

Float16::Float16(float value) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = word & 0x7fffffffU;
  std::uint32_t half = 0;
  if (std::isnan(value)) {
    half = 0x7e00;
  } else if (std::fabs(value) >= 65520.F) {  // halfway from the largest float16 to 2^16
    half = 0x7c00;
  } else if (std::fabs(value) < 0x1p-14F) {  // subnormal: a whole number of 2^-24
    half = static_cast<std::uint32_t>(std::nearbyint(std::fabs(value) * 0x1p24F));
  } else {
    const std::uint32_t rebiased = magnitude - ((127U - 15U) << 23);
    half = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  }
  bits = static_cast<std::uint16_t>(half | ((word >> 16) & 0x8000));
}

Float16::operator float() const noexcept {
  const std::uint32_t magnitude = bits & 0x7fffU;
  float value = 0;
  if (magnitude < 0x400) {
    value = static_cast<float>(magnitude) * 0x1p-24F;
  } else {
    const std::uint32_t rebias = magnitude >= 0x7c00 ? 255U - 31U : 127U - 15U;
    value = std::bit_cast<float>((magnitude << 13) + (rebias << 23));
  }
  return (bits & 0x8000) != 0 ? -value : value;
}

BFloat16::BFloat16(float value) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(value);
  bits = std::isnan(value) ? 0x7fc0 : static_cast<std::uint16_t>((word + 0x7fff + ((word >> 16) & 1)) >> 16);
}

BFloat16::operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

template <DType kDType>
Float8<kDType>::Float8(float value) noexcept : bits(to_float8<kDType>(value)) {}

template <DType kDType>
Float8<kDType>::operator float() const noexcept {
  return from_float8<kDType>(bits);
}

template struct Float8<float8_e4m3fn>;
template struct Float8<float8_e5m2>;
template struct Float8<float8_e4m3fnuz>;
template struct Float8<float8_e5m2fnuz>;

void fail_dtype(DType dtype) { fail<TypeError>("{} is not a dtype", dtype); }

void fail_no_kernel(const char* operation, DType dtype) {
  fail<TypeError>("{}: there is no kernel for {}; convert to float32 first", operation, dtype);
}

DType promote_types(DType a, DType b) {
  check_dtype(std::max(a, b));
  if (a == b) return a;
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (is_narrow_float(a) && is_narrow_float(b)) return float32;
  if (element_size(a) < element_size(b) || (element_size(a) == element_size(b) && is_signed_integer(a)))
    std::swap(a, b);
  if (!is_unsigned_integer(a) || is_unsigned_integer(b)) return a;
  if (a == uint64) fail<TypeError>("no integer dtype holds both uint64 and {}; convert one of them with to()", b);
  return a == uint8 ? int16 : a == uint16 ? int32 : int64;
}

FloatInfo finfo(DType dtype) {
  if (!is_floating_point(dtype)) fail<TypeError>("finfo: {} is not a floating dtype; use iinfo", dtype);
  const FloatFormat& format = traits(dtype).format;
  return {8 * static_cast<int>(element_size(dtype)), format.eps, -format.max, format.max, format.tiny};
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("iinfo: {} is not an integer dtype", dtype);
  const int bits = 8 * static_cast<int>(element_size(dtype));
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - bits);
  if (is_unsigned_integer(dtype)) return {bits, 0, ones};
  return {bits, -static_cast<std::int64_t>(ones >> 1) - 1, ones >> 1};
}

std::string to_string(DType dtype) {
  const int number = static_cast<int>(dtype);
  return number < kDTypeCount ? std::string(kDTypes[number].name) : fmt::format("DType({})", number);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

Scalar load_scalar(const void* element, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) { return Scalar(*static_cast<const T*>(element)); });
}

void store_scalar(void* element, DType dtype, Scalar value) {
  visit_dtype(dtype, [&]<class T>(T) { *static_cast<T*>(element) = convert<T>(value); });
}

Scalar round_to(DType dtype, Scalar value) {
  return visit_dtype(dtype, [&]<class T>(T) { return Scalar(convert<T>(value)); });
}

}  // namespace plait
