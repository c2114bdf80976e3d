#pragma once

// Operators take a tensor or a number on either side, and mean what Python's do: `/` is true division, `%` rounds
// down, and a comparison gives a bool tensor.

#include <plait/tensor.hpp>

namespace plait {

// The operators that have a compound form: X(operator, compound, function).
// clang-format off
#define PLAIT_COMPOUND_OPERATORS(X)                                            \
  X(+, +=, add) X(-, -=, sub) X(*, *=, mul) X(/, /=, div) X(%, %=, remainder)  \
  X(&, &=, bitwise_and) X(|, |=, bitwise_or) X(^, ^=, bitwise_xor)             \
  X(<<, <<=, bitwise_left_shift) X(>>, >>=, bitwise_right_shift)
// clang-format on

#define PLAIT_OPERATOR(symbol, name)                                                                   \
  [[nodiscard]] inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  [[nodiscard]] inline Tensor operator symbol(const Tensor& a, Scalar b) { return name(a, b); }        \
  [[nodiscard]] inline Tensor operator symbol(Scalar a, const Tensor& b) { return name(a, b); }
#define PLAIT_COMPOUND(symbol, compound, name) \
  PLAIT_OPERATOR(symbol, name)                 \
  inline const Tensor& operator compound(const Tensor& a, const Operand& b) { return a.name##_(b); }
/// Arithmetic and bitwise operators. A compound one writes in place, and so changes every view of the storage.
PLAIT_COMPOUND_OPERATORS(PLAIT_COMPOUND)
/// Elementwise comparisons; `equal` compares whole tensors.
PLAIT_OPERATOR(==, eq)
PLAIT_OPERATOR(!=, ne)
PLAIT_OPERATOR(<, lt)
PLAIT_OPERATOR(<=, le)
PLAIT_OPERATOR(>, gt)
PLAIT_OPERATOR(>=, ge)
#undef PLAIT_COMPOUND
#undef PLAIT_OPERATOR

/// `x` itself, `neg(x)` and `bitwise_not(x)`.
[[nodiscard]] inline Tensor operator+(const Tensor& x) { return x; }
[[nodiscard]] inline Tensor operator-(const Tensor& x) { return neg(x); }
[[nodiscard]] inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

}  // namespace plait
