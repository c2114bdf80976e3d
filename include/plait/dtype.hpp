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
  float64,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz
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
inline constexpr DType float8_e4m3fn = DType::float8_e4m3fn;
inline constexpr DType float8_e5m2 = DType::float8_e5m2;
inline constexpr DType float8_e4m3fnuz = DType::float8_e4m3fnuz;
inline constexpr DType float8_e5m2fnuz = DType::float8_e5m2fnuz;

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

/// An element of a tensor of one of the float8 dtypes as it lies in memory. Conversion rounds to nearest, ties to even.
/// What is too large becomes infinity in `float8_e5m2`, the largest number in `float8_e4m3fn`, and NaN in the others.
template <DType kDType>
struct Float8 {
  Float8() = default;
  PLAIT_API explicit Float8(float value) noexcept;
  PLAIT_API operator float() const noexcept;
  std::uint8_t bits;
};

namespace detail {

template <class... T>
struct TypeList {
  static constexpr std::size_t size = sizeof...(T);
  static constexpr std::uint8_t sizes[size] = {sizeof(T)...};
  static constexpr bool is_integral[size] = {std::is_integral_v<T>...};

  // The place of the type that holds what `U` does, as `long` does for `long long`, or `size` if none does.
  template <class U>
  static constexpr std::size_t place_of = [] {
    constexpr bool kMatches[] = {
        (std::is_same_v<T, U> ||
         (std::is_arithmetic_v<T> && std::is_arithmetic_v<U> && !std::is_same_v<T, bool> && !std::is_same_v<U, bool> &&
          std::is_integral_v<T> == std::is_integral_v<U> && std::is_signed_v<T> == std::is_signed_v<U> &&
          sizeof(T) == sizeof(std::conditional_t<std::is_arithmetic_v<U>, U, T>)))...};
    std::size_t place = 0;
    while (place < size && !kMatches[place]) ++place;
    return place;
  }();
};

// The C++ type of each dtype, in the order of DType.
using Elements = TypeList<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                          std::uint32_t, std::uint64_t, Float16, BFloat16, float, double, Float8<float8_e4m3fn>,
                          Float8<float8_e5m2>, Float8<float8_e4m3fnuz>, Float8<float8_e5m2fnuz>>;

}  // namespace detail

/// A C++ type that a tensor can hold.
template <class T>
concept Element = (detail::Elements::place_of<std::remove_cv_t<T>> < detail::Elements::size);

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = static_cast<DType>(detail::Elements::place_of<std::remove_cv_t<T>>);

/// Whether `dtype` holds floating-point numbers.
[[nodiscard]] constexpr bool is_floating_point(DType dtype) noexcept {
  const auto place = static_cast<std::size_t>(dtype);
  return place < detail::Elements::size && !detail::Elements::is_integral[place];
}

/// Bytes per element.
[[nodiscard]] constexpr std::size_t element_size(DType dtype) noexcept {
  const auto place = static_cast<std::size_t>(dtype);
  return place < detail::Elements::size ? detail::Elements::sizes[place] : 1;  // operations refuse what is no dtype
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
