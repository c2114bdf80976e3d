// Elementwise functions that only choose, count or pass their operands on.

#include <numbers>

#include <plait/ops/math.hpp>

#include "primitives/arithmetic/pair_functions.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

/// `a` where it `wins` or `b` is NaN, else `b`.
Tensor unless_nan(const char* name, In a, In b, Tensor (*wins)(const Operand&, const Operand&)) {
  broadcast_shapes(name, a.shape(), b.shape());
  return ordered_as({a, b}, where(wins(a, b) | isnan(b), a, b));
}

DType whole_type(const char* name, In a, In b) {
  const DType dtype = result_type({a, b});
  if (!is_integer(dtype)) fail<TypeError>("{}: needs integers, not {}", name, dtype);
  broadcast_shapes(name, a.shape(), b.shape());
  return dtype;
}

}  // namespace

Tensor rsub(In a, const Operand& b, AlphaOption options) { return sub(b, a, options); }

Tensor positive(In x) {
  check_not_bool("positive", x.dtype());
  return x;
}

Tensor frac(In x) {
  check_floating("frac", x.dtype());
  return x - unrecorded([&] { return trunc(x); });
}

Tensor clamp_min(In x, const Operand& min) { return clamp(x, min); }
Tensor clamp_max(In x, const Operand& max) { return clamp(x, {}, max); }

Tensor fmin(In a, In b) { return unless_nan("fmin", a, b, le); }
Tensor fmax(In a, In b) { return unless_nan("fmax", a, b, ge); }

Tensor heaviside(In x, In values) {
  check_same_dtype("heaviside", x, values);
  broadcast_shapes("heaviside", x.shape(), values.shape());
  return ordered_as({x, values}, where(x == 0, values, (x > 0).to(x.dtype())));
}

Tensor gcd(In a, In b) {
  const DType dtype = whole_type("gcd", a, b);
  return common_divisor("gcd", a.to(dtype), b.to(dtype));
}

Tensor lcm(In a, In b) {
  const DType dtype = whole_type("lcm", a, b);
  const Tensor divisor = common_divisor("lcm", a.to(dtype), b.to(dtype));
  const Tensor factor = elementwise("lcm", {Op::div, dtype, dtype}, {a.to(dtype), divisor});
  // As in C, a narrow product is exact, and wraps only after its sign is dropped.
  return element_size(dtype) < sizeof(int) ? abs(factor) * abs(b.to(dtype)) : abs(factor * b.to(dtype));
}

Tensor isposinf(In x) { return x == kInfinity; }
Tensor isneginf(In x) { return x == -kInfinity; }

Tensor isreal(In x) { return ones_like(x, {bool_}); }

Tensor angle(In x) {
  Tensor y = unrecorded([&] {
    const Tensor given = x.to(real_type(x.dtype()));
    return where(given < 0, std::numbers::pi, where(isnan(given), given, 0));
  });
  record_elementwise("angle", y, wrt(x, zero_gradient));
  return y;
}

Tensor real(In x) { return x; }
Tensor conj(In x) { return x; }
Tensor resolve_conj(In x) { return x; }
Tensor resolve_neg(In x) { return x; }
Tensor conj_physical(In x) { return x; }
bool is_complex(In) { return false; }
bool is_conj(In) { return false; }
bool is_neg(In) { return false; }

}  // namespace plait
