#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include <plait/detail/export.hpp>

namespace plait {

/// The type of a tensor's elements. More may be added at the end.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

/// Short names for the dtypes.
inline constexpr DType bool_ = DType::bool_;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int16 = DType::int16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType uint16 = DType::uint16;
inline constexpr DType uint32 = DType::uint32;
inline constexpr DType uint64 = DType::uint64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;

/// An element of a `float16` tensor as it lies in memory. Conversion rounds to nearest, ties to even.
struct PLAIT_API Float16 {
  Float16() = default;
  explicit Float16(float value) noexcept;
  operator float() const noexcept;
  std::uint16_t bits;
};

/// An element of a `bfloat16` tensor as it lies in memory. Conversion rounds to nearest, ties to even.
struct PLAIT_API BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) noexcept;
  operator float() const noexcept;
  std::uint16_t bits;
};

/// A C++ type that a tensor can hold.
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<std::remove_cv_t<T>, Float16> ||
                  std::is_same_v<std::remove_cv_t<T>, BFloat16>;

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  using U = std::remove_cv_t<T>;
  if (std::is_same_v<U, bool>) return bool_;
  if (std::is_same_v<U, Float16>) return float16;
  if (std::is_same_v<U, BFloat16>) return bfloat16;
  if (std::is_floating_point_v<U>) return sizeof(U) == 4 ? float32 : float64;
  if (std::is_signed_v<U>) return sizeof(U) == 1 ? int8 : sizeof(U) == 2 ? int16 : sizeof(U) == 4 ? int32 : int64;
  return sizeof(U) == 1 ? uint8 : sizeof(U) == 2 ? uint16 : sizeof(U) == 4 ? uint32 : uint64;
}();

/// Whether `dtype` is `float16`, `bfloat16`, `float32` or `float64`.
[[nodiscard]] constexpr bool is_floating_point(DType dtype) noexcept { return dtype >= float16 && dtype <= float64; }

/// Bytes per element.
[[nodiscard]] constexpr std::size_t element_size(DType dtype) noexcept {
  switch (dtype) {
    case bool_:
    case int8:
    case uint8: return 1;
    case int16:
    case uint16:
    case float16:
    case bfloat16: return 2;
    case int32:
    case uint32:
    case float32: return 4;
    default: return 8;
  }
}

/// The dtype of an operation on tensors of `a` and `b`. Throws TypeError for `uint64` with a signed integer, which
/// no integer dtype holds.
[[nodiscard]] PLAIT_API DType promote_types(DType a, DType b);

/// What `finfo` returns.
struct FloatInfo {
  int bits;
  double eps;   ///< The gap between 1 and the next number.
  double min;   ///< The most negative finite number.
  double max;   ///< The largest finite number.
  double tiny;  ///< The smallest positive normal number.
};

/// What `iinfo` returns.
struct IntegerInfo {
  int bits;
  std::int64_t min;
  std::uint64_t max;
};

/// The limits of a floating dtype; throws TypeError for any other.
[[nodiscard]] PLAIT_API FloatInfo finfo(DType dtype);
/// The limits of an integer dtype; throws TypeError for any other.
[[nodiscard]] PLAIT_API IntegerInfo iinfo(DType dtype);

/// The dtype's name, as in `float32` or `bool`.
[[nodiscard]] PLAIT_API std::string to_string(DType dtype);
PLAIT_API std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace plait
