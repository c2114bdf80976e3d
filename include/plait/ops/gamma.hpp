#pragma once

// The relatives of `lgamma`. The rules of `<plait/ops/basic/elementwise.hpp>` hold here too.

#include <plait/arguments.hpp>

namespace plait {

/// The derivative of `lgamma`. @in_place
[[nodiscard]] PLAIT_API Tensor digamma(const Tensor& input);
/// The `n`th derivative of `digamma`, for `n` from 0 to 170. @in_place @unbound
[[nodiscard]] PLAIT_API Tensor polygamma(std::int64_t n, const Tensor& input);
/// The logarithm of the gamma function of dimension `p`, for elements above `(p - 1) / 2`. @in_place
[[nodiscard]] PLAIT_API Tensor mvlgamma(const Tensor& input, std::int64_t p);
/// The regularised lower incomplete gamma function: the chance that a gamma number of shape `input` is below `other`.
/// A gradient for `input` is an AutogradError. @in_place
[[nodiscard]] PLAIT_API Tensor igamma(const Tensor& input, const Tensor& other);
/// `1 - igamma(input, other)`, accurate where that is small. @in_place
[[nodiscard]] PLAIT_API Tensor igammac(const Tensor& input, const Tensor& other);

}  // namespace plait
