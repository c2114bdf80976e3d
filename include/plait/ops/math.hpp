#pragma once

// More elementwise functions. The rules of `<plait/ops/basic/elementwise.hpp>` hold here too.

#include <plait/ops/basic/elementwise.hpp>

namespace plait {

/// The inverse of `sinh`. @in_place @alias(arcsinh)
[[nodiscard]] PLAIT_API Tensor asinh(const Tensor& input);
/// The inverse of `cosh`, which is not negative. @in_place @alias(arccosh)
[[nodiscard]] PLAIT_API Tensor acosh(const Tensor& input);
/// The inverse of `tanh`. @in_place @alias(arctanh)
[[nodiscard]] PLAIT_API Tensor atanh(const Tensor& input);
/// 2 to the power of each element. @in_place
[[nodiscard]] PLAIT_API Tensor exp2(const Tensor& input);
/// The inverse of `sigmoid`. With `eps`, the input is first limited to [eps, 1 - eps]. @in_place
[[nodiscard]] PLAIT_API Tensor logit(const Tensor& input, std::optional<double> eps = {});
/// `sin(pi * input) / (pi * input)`, and 1 at 0. @in_place
[[nodiscard]] PLAIT_API Tensor sinc(const Tensor& input);
/// The modified Bessel function of the first kind and order 0. @in_place
[[nodiscard]] PLAIT_API Tensor i0(const Tensor& input);
/// Degrees as radians. @in_place
[[nodiscard]] PLAIT_API Tensor deg2rad(const Tensor& input);
/// Radians as degrees. @in_place
[[nodiscard]] PLAIT_API Tensor rad2deg(const Tensor& input);

/// `input * log(other)`, but 0 where `input` is 0 and `other` is not NaN. @in_place
[[nodiscard]] PLAIT_API Tensor xlogy(const Operand& input, const Operand& other);
/// `log2(exp2(input) + exp2(other))` without overflow.
[[nodiscard]] PLAIT_API Tensor logaddexp2(const Operand& input, const Operand& other);
/// `sqrt(input ** 2 + other ** 2)` without overflow or underflow. @in_place
[[nodiscard]] PLAIT_API Tensor hypot(const Operand& input, const Operand& other);
/// `input ** exponent` in float64. @in_place
[[nodiscard]] PLAIT_API Tensor float_power(const Operand& input, const Operand& exponent);

/// `other - alpha * input`. @no_method @positional
[[nodiscard]] PLAIT_API Tensor rsub(const Tensor& input, const Operand& other, AlphaOption options = {});
/// `input` itself. Throws TypeError for bools.
[[nodiscard]] PLAIT_API Tensor positive(const Tensor& input);
/// `input - trunc(input)`. @in_place
[[nodiscard]] PLAIT_API Tensor frac(const Tensor& input);
/// `clamp` from below. @in_place
[[nodiscard]] PLAIT_API Tensor clamp_min(const Tensor& input, const Operand& min);
/// `clamp` from above. @in_place
[[nodiscard]] PLAIT_API Tensor clamp_max(const Tensor& input, const Operand& max);
/// The lesser of each pair of elements. NaN loses.
[[nodiscard]] PLAIT_API Tensor fmin(const Tensor& input, const Tensor& other);
/// The greater of each pair of elements. NaN loses.
[[nodiscard]] PLAIT_API Tensor fmax(const Tensor& input, const Tensor& other);
/// 1 where `input` is positive, `values` where it is 0, and 0 elsewhere. @in_place
[[nodiscard]] PLAIT_API Tensor heaviside(const Tensor& input, const Tensor& values);
/// The greatest common divisor of integers, which is not negative. @in_place
[[nodiscard]] PLAIT_API Tensor gcd(const Tensor& input, const Tensor& other);
/// The least common multiple of integers, which is not negative unless it wraps. @in_place
[[nodiscard]] PLAIT_API Tensor lcm(const Tensor& input, const Tensor& other);

/// Whether each element is +infinity.
[[nodiscard]] PLAIT_API Tensor isposinf(const Tensor& input);
/// Whether each element is -infinity.
[[nodiscard]] PLAIT_API Tensor isneginf(const Tensor& input);

/// True for each element, since every dtype is real.
[[nodiscard]] PLAIT_API Tensor isreal(const Tensor& input);
/// The argument of each element as a complex number: pi where it is negative, NaN for NaN, and else 0.
[[nodiscard]] PLAIT_API Tensor angle(const Tensor& input);

/// `input` itself, since every dtype is real. @unbound
[[nodiscard]] PLAIT_API Tensor real(const Tensor& input);
/// `input` itself, since every dtype is real.
[[nodiscard]] PLAIT_API Tensor conj(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor resolve_conj(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor resolve_neg(const Tensor& input);
/// `input` itself, since every dtype is real. @in_place
[[nodiscard]] PLAIT_API Tensor conj_physical(const Tensor& input);

/// False, since every dtype is real.
[[nodiscard]] PLAIT_API bool is_complex(const Tensor& input);
/// False, since no view stands for a conjugate or a negation.
[[nodiscard]] PLAIT_API bool is_conj(const Tensor& input);
[[nodiscard]] PLAIT_API bool is_neg(const Tensor& input);

}  // namespace plait
