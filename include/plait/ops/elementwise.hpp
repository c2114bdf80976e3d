#pragma once

// Operands broadcast, and their dtypes are promoted as in PyTorch: a number, or a 0-d tensor, widens a tensor only to
// reach a higher kind (bool, integer, floating). Functions of real numbers give the default dtype for integers.
// Shapes that do not broadcast are a ShapeError.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

// The lists from which the functions below, their methods and their bindings are declared.
// clang-format off
#define PLAIT_UNARY_FUNCTIONS(X)                                                                     \
  X(neg) X(negate) X(abs) X(sign) X(square) X(sqrt) X(rsqrt) X(reciprocal) X(floor) X(ceil) X(trunc) \
  X(exp) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan)      \
  X(sinh) X(cosh) X(tanh) X(sigmoid) X(erf) X(erfc) X(erfinv) X(lgamma) X(relu)                      \
  X(logical_not) X(bitwise_not)

#define PLAIT_BINARY_FUNCTIONS(X)                                                              \
  X(mul) X(floor_divide) X(remainder) X(fmod) X(pow) X(atan2) X(logaddexp) X(minimum) X(maximum) \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(logical_and) X(logical_or) X(logical_xor)              \
  X(bitwise_and) X(bitwise_or) X(bitwise_xor) X(bitwise_left_shift) X(bitwise_right_shift)
// clang-format on

#define PLAIT_DECLARE(name) [[nodiscard]] PLAIT_API Tensor name(const Tensor& x);
/// The functions of each element of one tensor. Those that `<cmath>` has mean the same here. `rsqrt` is `1 / sqrt(x)`,
/// `sigmoid` is `1 / (1 + exp(-x))`, `relu` is `maximum(x, 0)`, and `sign` is -1, 0 or 1, with 0 for NaN.
PLAIT_UNARY_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
#define PLAIT_DECLARE(name) [[nodiscard]] PLAIT_API Tensor name(const Operand& a, const Operand& b);
/// The functions of each pair of elements. `floor_divide` and `remainder` round down, as Python's `//` and `%` do, and
/// `fmod` towards zero; on integers all three throw ValueError for a divisor of 0. NaN wins `minimum` and `maximum`.
/// `logaddexp` is `log(exp(a) + exp(b))` without overflow. Comparisons and the logical functions give bools, and the
/// bitwise ones take no floating operand.
PLAIT_BINARY_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE

struct AlphaOption {
  /// Multiplies the second operand.
  Scalar alpha = 1;
};
/// `a + alpha * b`.
[[nodiscard]] PLAIT_API Tensor add(const Operand& a, const Operand& b, AlphaOption options = {});
/// `a - alpha * b`.
[[nodiscard]] PLAIT_API Tensor sub(const Operand& a, const Operand& b, AlphaOption options = {});

struct DivOptions {
  /// Empty for true division, `"floor"` or `"trunc"`.
  std::string_view rounding_mode = {};
};
/// `a / b`, which is floating unless it is rounded. Rounded division of integers by 0 is a ValueError.
[[nodiscard]] PLAIT_API Tensor div(const Operand& a, const Operand& b, DivOptions options = {});

/// `x * factor`.
[[nodiscard]] PLAIT_API Tensor scale(const Tensor& x, Scalar factor);
/// `x + term`.
[[nodiscard]] PLAIT_API Tensor add_scalar(const Tensor& x, Scalar term);

struct RoundOptions {
  int decimals = 0;
};
/// Rounds to `decimals` places; ties go to even.
[[nodiscard]] PLAIT_API Tensor round(const Tensor& x, RoundOptions options = {});

/// A bound that may be left out with `{}` or `std::nullopt`.
using Bound = std::optional<Operand>;
/// Limits each element to [min, max]. NaN passes through. Where `min` exceeds `max`, the result is `max`.
[[nodiscard]] PLAIT_API Tensor clamp(const Tensor& x, const Bound& min, const Bound& max = {});
[[nodiscard]] PLAIT_API Tensor clip(const Tensor& x, const Bound& min, const Bound& max = {});

/// `start + weight * (end - start)`, exact at both ends.
[[nodiscard]] PLAIT_API Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight);

struct ValueOption {
  Scalar value = 1;
};
/// `x + value * a * b`.
[[nodiscard]] PLAIT_API Tensor addcmul(const Tensor& x, const Tensor& a, const Tensor& b, ValueOption options = {});
/// `x + value * a / b`.
[[nodiscard]] PLAIT_API Tensor addcdiv(const Tensor& x, const Tensor& a, const Tensor& b, ValueOption options = {});

/// Whether each element is NaN.
[[nodiscard]] PLAIT_API Tensor isnan(const Tensor& x);
/// Whether each element is infinite.
[[nodiscard]] PLAIT_API Tensor isinf(const Tensor& x);
/// Whether each element is neither NaN nor infinite.
[[nodiscard]] PLAIT_API Tensor isfinite(const Tensor& x);

struct NanToNumOptions {
  double nan = 0;
  /// The dtype's largest and most negative finite numbers unless told.
  std::optional<double> posinf = {};
  std::optional<double> neginf = {};
};
/// Replaces NaN and the infinities by finite numbers.
[[nodiscard]] PLAIT_API Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
/// `abs(a - b) <= atol + rtol * abs(b)`; an infinity is close only to itself. Throws TypeError if the dtypes differ.
[[nodiscard]] PLAIT_API Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere.
[[nodiscard]] PLAIT_API bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether the shapes and all the elements are equal.
[[nodiscard]] PLAIT_API bool equal(const Tensor& a, const Tensor& b);

/// `a` where the bool tensor `condition` holds, else `b`.
[[nodiscard]] PLAIT_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// `x` where it is positive, else `negative_slope * x`.
[[nodiscard]] PLAIT_API Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

}  // namespace plait
