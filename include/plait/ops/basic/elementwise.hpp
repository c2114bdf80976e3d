#pragma once

// Operands broadcast, and their dtypes are promoted as in PyTorch: a number, or a 0-d tensor, widens a tensor only to
// reach a higher kind (bool, integer, floating). Functions of real numbers give the default dtype for integers.
// Shapes that do not broadcast are a ShapeError.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

/// `-input`. @in_place @alias(negative)
[[nodiscard]] PLAIT_API Tensor neg(const Tensor& input);
/// The magnitude of each element. @in_place @alias(absolute)
[[nodiscard]] PLAIT_API Tensor abs(const Tensor& input);
/// -1, 0 or 1 for each element, with 0 for NaN. @in_place @alias(sgn)
[[nodiscard]] PLAIT_API Tensor sign(const Tensor& input);
/// `input * input`. @in_place
[[nodiscard]] PLAIT_API Tensor square(const Tensor& input);
/// The square root of each element. @in_place
[[nodiscard]] PLAIT_API Tensor sqrt(const Tensor& input);
/// `1 / sqrt(input)`. @in_place
[[nodiscard]] PLAIT_API Tensor rsqrt(const Tensor& input);
/// `1 / input`. @in_place
[[nodiscard]] PLAIT_API Tensor reciprocal(const Tensor& input);
/// Rounds each element down. @in_place
[[nodiscard]] PLAIT_API Tensor floor(const Tensor& input);
/// Rounds each element up. @in_place
[[nodiscard]] PLAIT_API Tensor ceil(const Tensor& input);
/// Rounds each element towards zero. @in_place @alias(fix)
[[nodiscard]] PLAIT_API Tensor trunc(const Tensor& input);
/// e to the power of each element. @in_place
[[nodiscard]] PLAIT_API Tensor exp(const Tensor& input);
/// `exp(input) - 1`, accurate near 0. @in_place
[[nodiscard]] PLAIT_API Tensor expm1(const Tensor& input);
/// The natural logarithm of each element. @in_place
[[nodiscard]] PLAIT_API Tensor log(const Tensor& input);
/// `log(1 + input)`, accurate near 0. @in_place
[[nodiscard]] PLAIT_API Tensor log1p(const Tensor& input);
/// The sine of each element, in radians. @in_place
[[nodiscard]] PLAIT_API Tensor sin(const Tensor& input);
/// The cosine of each element, in radians. @in_place
[[nodiscard]] PLAIT_API Tensor cos(const Tensor& input);
/// The hyperbolic tangent of each element. @in_place
[[nodiscard]] PLAIT_API Tensor tanh(const Tensor& input);
/// `1 / (1 + exp(-input))`. @in_place
[[nodiscard]] PLAIT_API Tensor sigmoid(const Tensor& input);
/// The error function of each element. @in_place
[[nodiscard]] PLAIT_API Tensor erf(const Tensor& input);
/// `input` where it is positive, else 0. NaN passes through. @in_place
[[nodiscard]] PLAIT_API Tensor relu(const Tensor& input);
/// Whether each element is zero. @in_place
[[nodiscard]] PLAIT_API Tensor logical_not(const Tensor& input);
/// `~input`, for integers and bools. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_not(const Tensor& input);

/// `input * other`. @in_place @alias(multiply)
[[nodiscard]] PLAIT_API Tensor mul(const Operand& input, const Operand& other);
/// `input // other`, which rounds down. On integers, a divisor of 0 is a ValueError. @in_place
[[nodiscard]] PLAIT_API Tensor floor_divide(const Operand& input, const Operand& other);
/// `input % other`, with the sign of `other`. On integers, a divisor of 0 is a ValueError. @in_place
[[nodiscard]] PLAIT_API Tensor remainder(const Operand& input, const Operand& other);
/// `input ** exponent`. @in_place
[[nodiscard]] PLAIT_API Tensor pow(const Operand& input, const Operand& exponent);
/// The lesser of each pair of elements. NaN wins. @in_place
[[nodiscard]] PLAIT_API Tensor minimum(const Operand& input, const Operand& other);
/// The greater of each pair of elements. NaN wins. @in_place
[[nodiscard]] PLAIT_API Tensor maximum(const Operand& input, const Operand& other);
/// `input == other`, as bools. @in_place
[[nodiscard]] PLAIT_API Tensor eq(const Operand& input, const Operand& other);
/// `input != other`, as bools. @in_place @alias(not_equal)
[[nodiscard]] PLAIT_API Tensor ne(const Operand& input, const Operand& other);
/// `input < other`, as bools. @in_place @alias(less)
[[nodiscard]] PLAIT_API Tensor lt(const Operand& input, const Operand& other);
/// `input <= other`, as bools. @in_place @alias(less_equal)
[[nodiscard]] PLAIT_API Tensor le(const Operand& input, const Operand& other);
/// `input > other`, as bools. @in_place @alias(greater)
[[nodiscard]] PLAIT_API Tensor gt(const Operand& input, const Operand& other);
/// `input >= other`, as bools. @in_place @alias(greater_equal)
[[nodiscard]] PLAIT_API Tensor ge(const Operand& input, const Operand& other);
/// Whether both of each pair of elements are non-zero. @in_place
[[nodiscard]] PLAIT_API Tensor logical_and(const Operand& input, const Operand& other);
/// Whether either of each pair of elements is non-zero. @in_place
[[nodiscard]] PLAIT_API Tensor logical_or(const Operand& input, const Operand& other);
/// `input & other`, for integers and bools. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_and(const Operand& input, const Operand& other);
/// `input | other`, for integers and bools. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_or(const Operand& input, const Operand& other);
/// `input ^ other`, for integers and bools. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_xor(const Operand& input, const Operand& other);
/// `input << other`, for integers. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_left_shift(const Operand& input, const Operand& other);
/// `input >> other`, for integers. @in_place
[[nodiscard]] PLAIT_API Tensor bitwise_right_shift(const Operand& input, const Operand& other);

struct AlphaOption {
  /// Multiplies the second operand.
  Scalar alpha = 1;
};
/// `input + alpha * other`. @in_place
[[nodiscard]] PLAIT_API Tensor add(const Operand& input, const Operand& other, AlphaOption options = {});
/// `input - alpha * other`. @in_place @alias(subtract)
[[nodiscard]] PLAIT_API Tensor sub(const Operand& input, const Operand& other, AlphaOption options = {});

struct DivOptions {
  /// `"floor"` or `"trunc"`; true division unless told.
  std::string_view rounding_mode = {};
};
/// `input / other`, which is floating unless it is rounded. Rounded division of integers by 0 is a ValueError.
/// @in_place @alias(divide, true_divide)
[[nodiscard]] PLAIT_API Tensor div(const Operand& input, const Operand& other, DivOptions options = {});

struct RoundOptions {
  int decimals = 0;
};
/// Rounds to `decimals` places; ties go to even. @in_place
[[nodiscard]] PLAIT_API Tensor round(const Tensor& input, RoundOptions options = {});

/// A bound that may be left out with `{}` or `std::nullopt`.
using Bound = std::optional<Operand>;
/// Limits each element to [min, max]. NaN passes through. Where `min` exceeds `max`, the result is `max`. @in_place
/// @alias(clip) @optional(min)
[[nodiscard]] PLAIT_API Tensor clamp(const Tensor& input, const Bound& min, const Bound& max = {});

/// Whether each element is NaN.
[[nodiscard]] PLAIT_API Tensor isnan(const Tensor& input);
/// Whether each element is infinite.
[[nodiscard]] PLAIT_API Tensor isinf(const Tensor& input);
/// Whether each element is neither NaN nor infinite.
[[nodiscard]] PLAIT_API Tensor isfinite(const Tensor& input);

/// `input` where the bool tensor `condition` holds, else `other`. @unbound
[[nodiscard]] PLAIT_API Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
/// The columns of `nonzero(condition)`. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> where(const Tensor& condition);

/// `input` where it is positive, else `negative_slope * input`. @in_place
[[nodiscard]] PLAIT_API Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);

}  // namespace plait
