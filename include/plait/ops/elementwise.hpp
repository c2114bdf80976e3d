#pragma once

// The rules of `<plait/ops/basic/elementwise.hpp>` hold here too.

#include <plait/ops/basic/elementwise.hpp>

namespace plait {

/// Another name for `neg`. @in_place
[[nodiscard]] PLAIT_API Tensor negate(const Tensor& input);
/// The logarithm to base 2 of each element. @in_place
[[nodiscard]] PLAIT_API Tensor log2(const Tensor& input);
/// The logarithm to base 10 of each element. @in_place
[[nodiscard]] PLAIT_API Tensor log10(const Tensor& input);
/// The tangent of each element, in radians. @in_place
[[nodiscard]] PLAIT_API Tensor tan(const Tensor& input);
/// The inverse of `sin`, in [-pi/2, pi/2]. @in_place @alias(arcsin)
[[nodiscard]] PLAIT_API Tensor asin(const Tensor& input);
/// The inverse of `cos`, in [0, pi]. @in_place @alias(arccos)
[[nodiscard]] PLAIT_API Tensor acos(const Tensor& input);
/// The inverse of `tan`, in [-pi/2, pi/2]. @in_place @alias(arctan)
[[nodiscard]] PLAIT_API Tensor atan(const Tensor& input);
/// The hyperbolic sine of each element. @in_place
[[nodiscard]] PLAIT_API Tensor sinh(const Tensor& input);
/// The hyperbolic cosine of each element. @in_place
[[nodiscard]] PLAIT_API Tensor cosh(const Tensor& input);
/// `1 - erf(input)`, accurate for large elements. @in_place
[[nodiscard]] PLAIT_API Tensor erfc(const Tensor& input);
/// The inverse of `erf`. @in_place
[[nodiscard]] PLAIT_API Tensor erfinv(const Tensor& input);
/// The logarithm of the magnitude of the gamma function. @in_place
[[nodiscard]] PLAIT_API Tensor lgamma(const Tensor& input);

/// The remainder with the sign of `input`. On integers, a divisor of 0 is a ValueError. @in_place
[[nodiscard]] PLAIT_API Tensor fmod(const Operand& input, const Operand& other);
/// The angle of the point whose y is `input` and whose x is `other`, in [-pi, pi]. @in_place @alias(arctan2)
[[nodiscard]] PLAIT_API Tensor atan2(const Operand& input, const Operand& other);
/// `log(exp(input) + exp(other))` without overflow. @in_place
[[nodiscard]] PLAIT_API Tensor logaddexp(const Operand& input, const Operand& other);
/// Whether just one of each pair of elements is non-zero. @in_place
[[nodiscard]] PLAIT_API Tensor logical_xor(const Operand& input, const Operand& other);

/// `input * factor`.
[[nodiscard]] PLAIT_API Tensor scale(const Tensor& input, Scalar factor);
/// `input + term`.
[[nodiscard]] PLAIT_API Tensor add_scalar(const Tensor& input, Scalar term);

/// `input + weight * (end - input)`, exact at both ends. @in_place
[[nodiscard]] PLAIT_API Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight);

struct ValueOption {
  Scalar value = 1;
};
/// `input + value * tensor1 * tensor2`. @in_place
[[nodiscard]] PLAIT_API Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                                       ValueOption options = {});
/// `input + value * tensor1 / tensor2`. @in_place
[[nodiscard]] PLAIT_API Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                                       ValueOption options = {});

struct NanToNumOptions {
  double nan = 0;
  /// The dtype's largest finite number unless told.
  std::optional<double> posinf = {};
  /// Its most negative one unless told.
  std::optional<double> neginf = {};
};
/// Replaces NaN by 0 unless told, and the infinities by finite numbers. @in_place @positional @optional(nan)
[[nodiscard]] PLAIT_API Tensor nan_to_num(const Tensor& input, const NanToNumOptions& options = {});

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
/// `abs(input - other) <= atol + rtol * abs(other)`; an infinity is close only to itself. Throws TypeError if the
/// dtypes differ. @positional
[[nodiscard]] PLAIT_API Tensor isclose(const Tensor& input, const Tensor& other, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere. @positional
[[nodiscard]] PLAIT_API bool allclose(const Tensor& input, const Tensor& other, const CloseOptions& options = {});
/// Whether the shapes and all the elements are equal.
[[nodiscard]] PLAIT_API bool equal(const Tensor& input, const Tensor& other);

}  // namespace plait
