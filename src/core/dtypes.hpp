#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <plait/dtype.hpp>
#include <plait/scalar.hpp>

#include "core/dtype_table.hpp"

namespace plait {

[[noreturn]] void fail_dtype(DType dtype);
[[noreturn]] void fail_no_kernel(const char* operation, DType dtype);

/// Throws TypeError for a value that was cast from an integer and is none of the dtypes.
constexpr void check_dtype(DType dtype) {
  if (static_cast<int>(dtype) >= kDTypeCount) [[unlikely]]
    fail_dtype(dtype);
}

constexpr const DTypeTraits& traits(DType dtype) {
  check_dtype(dtype);
  return kDTypes[static_cast<int>(dtype)];
}

constexpr Category category(DType dtype) { return traits(dtype).category; }
constexpr DType compute_type(DType dtype) { return traits(dtype).compute; }
constexpr bool is_integer(DType dtype) { return category(dtype) == Category::integer; }
constexpr bool is_signed_integer(DType dtype) { return is_integer(dtype) && traits(dtype).is_signed; }
constexpr bool is_unsigned_integer(DType dtype) { return is_integer(dtype) && !traits(dtype).is_signed; }
/// Whether it is only stored as it is, and computed in float32.
constexpr bool is_narrow_float(DType dtype) { return compute_type(dtype) == float32 && dtype != float32; }
constexpr bool is_float8(DType dtype) { return is_narrow_float(dtype) && element_size(dtype) == 1; }
/// The two narrow floats that kernels written by hand can read.
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// A Program runs on any dtype. Products, scans and the other kernels written by hand know only these.
constexpr bool has_own_kernels(DType dtype) {
  return dtype == float32 || dtype == float64 || is_half(dtype) || category(dtype) <= Category::integer;
}

inline void check_has_own_kernels(const char* operation, DType dtype) {
  if (!has_own_kernels(dtype)) [[unlikely]]
    fail_no_kernel(operation, dtype);
}

/// Calls `f(T{})` with the C++ type of `dtype`.
template <class F>
decltype(auto) visit_dtype(DType dtype, const F& f) {
  check_dtype(dtype);
  return [&]<class... T>(detail::TypeList<T...>) {
    static constexpr decltype(f(bool{})) (*kCases[])(const F&) = {[](const F& call) { return call(T{}); }...};
    return kCases[static_cast<int>(dtype)](f);
  }(detail::Elements());
}

/// As `visit_dtype`, for a kernel that exists only for the given types. Throws TypeError for any other.
template <class T, class... Rest, class F>
decltype(auto) visit_among(const char* operation, DType dtype, const F& f) {
  if (dtype == dtype_of<T>) return f(T{});
  if constexpr (sizeof...(Rest) > 0) {
    return visit_among<Rest...>(operation, dtype, f);
  } else {
    fail_no_kernel(operation, dtype);
  }
}

/// The C++ type of `compute_type(dtype_of<T>)`.
template <class T, DType C = compute_type(dtype_of<T>)>
using ComputeType =
    std::conditional_t<C == float32, float,
                       std::conditional_t<C == int32, std::int32_t, std::conditional_t<C == int64, std::int64_t, T>>>;

/// What a cast means, on every device. A floating value truncates to the integer's compute type, saturating there,
/// with NaN as 0; integers wrap; a narrow float is reached through float32.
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
