#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <plait/dtype.hpp>
#include <plait/scalar.hpp>

namespace plait {

inline constexpr int kDTypeCount = static_cast<int>(float64) + 1;

constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The kinds of number, each holding those before it.
enum class Category : std::uint8_t { boolean, integer, floating };

constexpr Category category(DType dtype) {
  return is_floating_point(dtype) ? Category::floating : dtype == bool_ ? Category::boolean : Category::integer;
}

/// The type that kernels hold `dtype` in: int32, int64, uint64, float32 or float64. Few of them keep the build short.
constexpr DType compute_type(DType dtype) {
  if (is_half(dtype)) return float32;
  if (dtype == uint32) return int64;
  return element_size(dtype) < 4 ? int32 : dtype;
}

/// Calls `f(T{})` with the C++ type of `dtype`.
template <class F>
decltype(auto) visit_dtype(DType dtype, F&& f) {
  switch (dtype) {
    case bool_: return f(bool{});
    case int8: return f(std::int8_t{});
    case int16: return f(std::int16_t{});
    case int32: return f(std::int32_t{});
    case int64: return f(std::int64_t{});
    case uint8: return f(std::uint8_t{});
    case uint16: return f(std::uint16_t{});
    case uint32: return f(std::uint32_t{});
    case uint64: return f(std::uint64_t{});
    case float16: return f(Float16{});
    case bfloat16: return f(BFloat16{});
    case float32: return f(float{});
    case float64: return f(double{});
  }
  __builtin_unreachable();
}

/// The C++ type of `compute_type(dtype_of<T>)`.
template <class T, DType C = compute_type(dtype_of<T>)>
using ComputeType =
    std::conditional_t<C == float32, float,
                       std::conditional_t<C == int32, std::int32_t, std::conditional_t<C == int64, std::int64_t, T>>>;

/// What a cast means, on every device. A floating value truncates to the integer's compute type, saturating there,
/// with NaN as 0; integers wrap; half precision is reached through float32.
template <class To, class From>
To convert(From from) {
  using Wide = ComputeType<To>;
  const auto value = static_cast<ComputeType<From>>(+from);
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<Wide>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<decltype(value)>(Limits::min())) return static_cast<To>(Limits::min());
    if (value >= static_cast<decltype(value)>(Limits::max())) return static_cast<To>(Limits::max());
    return static_cast<To>(static_cast<Wide>(value));
  } else {
    return static_cast<To>(static_cast<Wide>(value));
  }
}

template <class To>
To convert(Scalar from) {
  if (from.dtype() == float64) return convert<To>(from.to<double>());
  return from.dtype() == uint64 ? convert<To>(from.to<std::uint64_t>()) : convert<To>(from.to<std::int64_t>());
}

Scalar load_scalar(const void* element, DType dtype);
void store_scalar(void* element, DType dtype, Scalar value);

/// `value` as an element of `dtype` would hold it.
Scalar round_to(DType dtype, Scalar value);

}  // namespace plait
