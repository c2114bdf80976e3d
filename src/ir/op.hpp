#pragma once

#include <cstdint>

namespace plait {

// The scalar primitives: X(name, operand count, the compute types that it takes). Everything else is composed.
//
// Floating ones mean what <cmath> and IEEE 754 say, and are never contracted into a fused multiply-add. Integer ones
// wrap and never trap. Beyond that:
//   load, position  args[0] is an input of the Program: its element, or (as int64) the position of that element in
//                   its storage, for which no memory is read
//   constant        args[0] is a constant of the Program
//   cast            from any compute type, as `convert` in core/dtypes.hpp
//   round           ties go to even
//   normal_cdf      the chance that a standard normal number is below the operand
//   div, fmod       on integers, C's / and %; a divisor of 0 gives 0, and the least integer over -1 gives itself and 0
//   pow             on integers, a negative exponent gives 0 unless the base is 1 or -1
//   minimum, maximum  NaN if either operand is; of two zeros, either
//   shift_*         a count that is negative or past the compute type's width shifts every bit out
//   philox          (counter, key), both int64: words 0 (low) and 1 (high) of Philox4x32-10, with the counter's halves
//                   as its words 0 and 1, zeros as words 2 and 3, and the key's halves as its key, low half first
//   eq, ne, lt, le  the step's dtype is bool
//   where           (condition, a, b); the condition is a bool step
// clang-format off
#define PLAIT_OPS(X)            \
  X(load, 0, any)               \
  X(position, 0, integer)       \
  X(constant, 0, any)           \
  X(cast, 1, any)               \
  X(neg, 1, any)                \
  X(abs, 1, any)                \
  X(sqrt, 1, floating)          \
  X(floor, 1, floating)         \
  X(ceil, 1, floating)          \
  X(round, 1, floating)         \
  X(trunc, 1, floating)         \
  X(exp, 1, floating)           \
  X(exp2, 1, floating)          \
  X(expm1, 1, floating)         \
  X(log, 1, floating)           \
  X(log2, 1, floating)          \
  X(log10, 1, floating)         \
  X(log1p, 1, floating)         \
  X(sin, 1, floating)           \
  X(cos, 1, floating)           \
  X(tan, 1, floating)           \
  X(asin, 1, floating)          \
  X(acos, 1, floating)          \
  X(atan, 1, floating)          \
  X(sinh, 1, floating)          \
  X(cosh, 1, floating)          \
  X(tanh, 1, floating)          \
  X(sigmoid, 1, floating)       \
  X(erf, 1, floating)           \
  X(erfc, 1, floating)          \
  X(normal_cdf, 1, floating)    \
  X(lgamma, 1, floating)        \
  X(add, 2, any)                \
  X(sub, 2, any)                \
  X(mul, 2, any)                \
  X(div, 2, any)                \
  X(fmod, 2, any)               \
  X(pow, 2, any)                \
  X(atan2, 2, floating)         \
  X(minimum, 2, any)            \
  X(maximum, 2, any)            \
  X(bit_and, 2, integer)        \
  X(bit_or, 2, integer)         \
  X(bit_xor, 2, integer)        \
  X(shift_left, 2, integer)     \
  X(shift_right, 2, integer)    \
  X(philox, 2, integer)         \
  X(eq, 2, any)                 \
  X(ne, 2, any)                 \
  X(lt, 2, any)                 \
  X(le, 2, any)                 \
  X(where, 3, any)
// clang-format on

enum class Op : std::uint8_t {
#define PLAIT_ROW(name, arity, domain) name,
  PLAIT_OPS(PLAIT_ROW)
#undef PLAIT_ROW
};

enum class Domain : std::uint8_t { any, floating, integer };

struct OpInfo {
  const char* name;
  int arity;
  Domain domain;
};

inline constexpr OpInfo kOps[] = {
#define PLAIT_ROW(name, arity, domain) {#name, arity, Domain::domain},
    PLAIT_OPS(PLAIT_ROW)
#undef PLAIT_ROW
};
inline constexpr int kOpCount = sizeof kOps / sizeof kOps[0];

constexpr const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }
constexpr bool is_comparison(Op op) { return op >= Op::eq && op <= Op::le; }

/// NaN wins `min` and `max`. The `arg` forms find the first NaN, else the first of ties, and give its row-major place
/// among the reduced elements.
enum class Reduce : std::uint8_t { sum, prod, min, max, argmin, argmax };

constexpr bool is_arg(Reduce kind) { return kind == Reduce::argmin || kind == Reduce::argmax; }

}  // namespace plait
