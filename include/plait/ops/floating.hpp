#pragma once

// The parts of floating numbers. These are exact.

#include <utility>

#include <plait/arguments.hpp>

namespace plait {

/// Whether the sign of each element is set, as it is for -0.0.
[[nodiscard]] PLAIT_API Tensor signbit(const Tensor& input);
/// The magnitude of `input` with the sign of `other`. @in_place
[[nodiscard]] PLAIT_API Tensor copysign(const Tensor& input, const Operand& other);
/// The next number of the dtype after `input`, in the direction of `other`. @in_place
[[nodiscard]] PLAIT_API Tensor nextafter(const Tensor& input, const Tensor& other);
/// `input * 2 ** other`. If `other` holds integers, the power itself need not be within the dtype's range. @in_place
[[nodiscard]] PLAIT_API Tensor ldexp(const Tensor& input, const Tensor& other);

/// The mantissas, whose magnitudes are in [1/2, 1), and the int32 exponents from which `ldexp` gives `input`. Zeros,
/// infinities and NaN are their own mantissas, with an exponent of 0. @unbound @no_method
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> frexp(const Tensor& input);

}  // namespace plait
