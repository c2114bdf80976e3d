// Arithmetic on two operands.

#include <plait/ops/elementwise.hpp>

#include "primitives/arithmetic/replayed.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

using Of = const Operand&;

Tensor combine(const char* name, Op op, DType dtype, Of a, Of b) {
  // Wrapping commutes with these three, so integers need no room for a wide number.
  const bool wraps = is_integer(dtype) && (op == Op::add || op == Op::sub || op == Op::mul);
  const Operands operands{a, b};
  const bool is_wide = dtype == float32 || dtype == float64;
  return elementwise(name, {op, wraps || is_wide ? dtype : operand_type(name, dtype, operands), dtype}, operands);
}

DType number_type(const char* name, Of a, Of b) {
  const DType dtype = result_type({a, b});
  check_not_bool(name, dtype);
  return dtype;
}

/// `a op alpha * b`, rounded once for half precision.
Tensor with_alpha(const char* name, Tensor (*op)(Of, Of, AlphaOption), Of a, Of b, Scalar alpha) {
  const DType dtype = result_type({a, b});
  check_factor(name, alpha, dtype);
  const DType working = working_type(dtype);
  const Tensor scaled =
      mul(to_tensor(b, working, Device()).to(working), is_floating_point(dtype) ? alpha : round_to(dtype, alpha));
  return op(to_tensor(a, working, Device()).to(working), scaled, {}).to(dtype);
}

/// Integers stay as narrow as they are if their dtype holds both operands.
DType division_type(const char* name, DType dtype, Of a, Of b) {
  const DType operands = operand_type(name, dtype, {a, b});
  const auto fits = [&](Of x) {
    return x.tensor() != nullptr || round_to(operands, x.number()).to<int64_t>() == x.number().to<int64_t>();
  };
  return is_integer(operands) && fits(a) && fits(b) ? operands : compute_type(operands);
}

/// Both operands of a division as tensors of one dtype, after checking an integer divisor.
struct Division {
  Division(const char* name, Of dividend, Of divisor) : name(name), dtype(number_type(name, dividend, divisor)) {
    const DType working = division_type(name, dtype, dividend, divisor);
    const auto converted = [&](Of x) {
      const Tensor given = to_tensor(x, working, Device());
      // An integer tensor beside a half-precision one is rounded to it, as in every other operation.
      return (given.ndim() > 0 ? given.to(dtype) : given).to(working);
    };
    a = converted(dividend);
    b = converted(divisor);
    if (divisor.tensor() == nullptr) number = b.item<double>();
    const bool is_empty = numel(broadcast_shapes(name, a.shape(), b.shape())) == 0;
    if (is_integer(dtype) && !is_empty && (number ? *number == 0 : !holds_everywhere(b != 0)))
      fail<ValueError>("{}: integer division by zero", name);
  }

  /// C's quotient, for integers, and C's remainder.
  Tensor quotient() const { return step(Op::div, a, b); }
  Tensor rest() const { return step(Op::fmod, a, b); }
  Tensor step(Op op, In x, Of y) const { return elementwise(name, {op, a.dtype(), a.dtype()}, {x, y}); }
  /// Of integers: every bit where `x` is negative, and none elsewhere.
  Tensor sign_bits(In x) const { return step(Op::shift_right, x, 8 * static_cast<int>(element_size(a.dtype())) - 1); }
  bool is_unsigned() const { return is_integer(dtype) && iinfo(a.dtype()).min == 0; }
  bool is_by_positive_integer() const { return is_integer(dtype) && number && *number > 0; }
  /// Where rounding down differs from rounding towards zero.
  Tensor is_below(In rest) const {
    if (number) return *number < 0 ? rest > 0 : rest < 0;
    return (rest != 0) & ((rest < 0) != (b < 0));
  }

  const char* name;
  DType dtype;
  Tensor a, b;
  /// The divisor, if it is not a tensor.
  std::optional<double> number;
};

Tensor floor_of_real_quotient(const Division& division) {
  const Tensor rest = division.rest();
  // floor(a / b) would be wrong wherever the quotient rounds up to a whole number.
  const Tensor whole = round((division.a - rest) / division.b - division.is_below(rest).to(rest.dtype()));
  const Tensor plain = division.quotient();
  return ordered_as({plain}, where(division.b == 0, plain, where(whole == 0, plain * 0, whole)));
}

Tensor floor_of_quotient(const Division& division) {
  if (is_floating_point(division.dtype)) {
    if (division.number || division.a.device() != division.b.device()) return floor_of_real_quotient(division);
    return replayed([](In a, In b) { return floor_of_real_quotient({"floor_divide", a, b}); }, division.a, division.b);
  }
  if (division.is_unsigned()) return division.quotient();
  if (division.is_by_positive_integer()) {
    // For a negative `a` it is ~(~a / b), and ~a is not negative.
    const Tensor flip = division.sign_bits(division.a);
    return division.step(Op::div, division.a ^ flip, division.b) ^ flip;
  }
  const Tensor rest = division.rest();
  return division.quotient() - division.is_below(rest).to(rest.dtype());
}

Tensor rest_of_floor(const Division& division) {
  Tensor rest = division.rest();
  if (division.is_unsigned()) return rest;
  if (division.is_by_positive_integer()) return rest + (division.sign_bits(rest) & division.b);
  return where(division.is_below(rest), rest + division.b, rest);
}

Tensor truncated_quotient(const Division& division) {
  return is_integer(division.dtype) ? division.quotient() : trunc(division.quotient());
}

/// That `part` of the division, in its dtype and with no history.
Tensor divided(const char* name, Of a, Of b, Tensor (*part)(const Division&)) {
  return unrecorded([&] {
    const Division division(name, a, b);
    return part(division).to(division.dtype);
  });
}

Tensor whole_quotient(const char* name, Of a, Of b, Tensor (*rounded)(const Division&)) {
  Tensor y = divided(name, a, b, rounded);
  record_elementwise(name, y, wrt(a, zero_gradient), wrt(b, zero_gradient));
  return y;
}

/// The powers that arithmetic gives faster than `pow` does; undefined for any other.
Tensor simple_power(In x, double exponent) {
  if (exponent == 0) return ones_like(x);
  if (exponent == 1) return x.clone();
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!x.is_floating_point()) return {};
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return reciprocal(x);
  if (exponent == -2) return reciprocal(x * x);
  return {};
}

Tensor power_of_number(In x, Scalar exponent, DType dtype) {
  const auto p = exponent.to<double>();
  if (is_integer(dtype) && p < 0)
    fail<ValueError>("pow: an integer cannot be raised to the negative power {}; convert it with to(float32)", p);
  Tensor y = unrecorded([&] {
    const Tensor simple = simple_power(x.to(working_type(dtype)), p);
    return simple.defined() ? simple.to(dtype) : combine("pow", Op::pow, dtype, x, exponent);
  });
  const auto rule = [p](In g, In x) { return p == 0 ? zeros_like(g) : g * (p * pow(x, p - 1)); };
  record_elementwise("pow", y, wrt(x, rule, x));
  return y;
}

/// The result may be a number itself, which therefore must not wrap.
Tensor one_of(const char* name, Op op, Of a, Of b) {
  const DType dtype = result_type({a, b});
  check_fits(name, a, dtype);
  check_fits(name, b, dtype);
  return combine(name, op, dtype, a, b);
}

/// The share of the gradient that goes to `own`, which `loses` or not to `other`.
Tensor share(In g, In own, In other, In loses) { return where(loses, 0, where(own == other, g / 2, g)); }

}  // namespace

Tensor add(Of a, Of b, AlphaOption options) {
  if (!is_one(options.alpha)) return with_alpha("add", add, a, b, options.alpha);
  Tensor y = combine("add", Op::add, result_type({a, b}), a, b);
  record_elementwise("add", y, wrt(a, pass_through), wrt(b, pass_through));
  return y;
}

Tensor sub(Of a, Of b, AlphaOption options) {
  if (!is_one(options.alpha)) return with_alpha("sub", sub, a, b, options.alpha);
  Tensor y = combine("sub", Op::sub, number_type("sub", a, b), a, b);
  record_elementwise("sub", y, wrt(a, pass_through), wrt(b, [](In g) { return -g; }));
  return y;
}

Tensor mul(Of a, Of b) {
  Tensor y = combine("mul", Op::mul, result_type({a, b}), a, b);
  const auto times = [](In g, In other) { return g * other; };
  record_elementwise("mul", y, wrt(a, times, b), wrt(b, times, a));
  return y;
}

Tensor scale(In x, Scalar factor) { return mul(x, factor); }
Tensor add_scalar(In x, Scalar term) { return add(x, term); }

Tensor div(Of a, Of b, DivOptions options) {
  if (options.rounding_mode == "floor") return whole_quotient("div", a, b, floor_of_quotient);
  if (options.rounding_mode == "trunc") return whole_quotient("div", a, b, truncated_quotient);
  if (!options.rounding_mode.empty())
    fail<ValueError>(R"(div: rounding_mode must be empty, "floor" or "trunc", not "{}")", options.rounding_mode);
  Tensor y = combine("div", Op::div, real_type(result_type({a, b})), a, b);
  const auto by_a = [](In g, In b) { return g / b; };
  const auto by_b = [](In g, In a, In b) { return -g * (widened(a) / widened(b) / widened(b)); };
  record_elementwise("div", y, wrt(a, by_a, b), wrt(b, by_b, a, b));
  return y;
}

Tensor floor_divide(Of a, Of b) { return whole_quotient("floor_divide", a, b, floor_of_quotient); }

Tensor remainder(Of a, Of b) {
  Tensor y = divided("remainder", a, b, rest_of_floor);
  const auto by_b = [](In g, In a, In b) { return -g * floor_divide(widened(a), widened(b)); };
  record_elementwise("remainder", y, wrt(a, pass_through), wrt(b, by_b, a, b));
  return y;
}

Tensor fmod(Of a, Of b) {
  Tensor y = divided("fmod", a, b, [](const Division& division) { return division.rest(); });
  const auto by_b = [](In g, In a, In b) { return -g * trunc(widened(a) / widened(b)); };
  record_elementwise("fmod", y, wrt(a, pass_through), wrt(b, by_b, a, b));
  return y;
}

Tensor pow(Of a, Of b) {
  if (is_autocasting()) return autocast(kSingleOnGpu, pow, a, b);
  if (a.tensor() != nullptr && b.tensor() == nullptr)
    return power_of_number(*a.tensor(), b.number(), result_type({a, b}));
  const DType dtype = number_type("pow", a, b);
  Tensor y = combine("pow", Op::pow, dtype, a, b);
  if (a.tensor() == nullptr) y = y.contiguous();  // as in PyTorch
  // At a base of 0 or NaN the formulas give NaN where the slope is 0. The stand-in spares second derivatives too.
  const auto by_base = [](In g, In a, In b) {
    const Tensor exponent = b.to(working_type(g.dtype()));  // an unsigned 0 would wrap below
    return g * (exponent * pow(where((b == 0) & ~isfinite(reciprocal(a)), 1, a), exponent - 1));
  };
  const auto by_exponent = [](In g, In a, In b, In y) {
    return g * (y * log(where((a == 0) & (b >= 0), 1, a).to(compute_type(y.dtype()))));
  };
  record_elementwise("pow", y, wrt(a, by_base, a, b), wrt(b, by_exponent, a, b, y));
  return y;
}

Tensor atan2(Of a, Of b) {
  if (is_autocasting()) return autocast(kCommonOnGpu, atan2, a, b);
  Tensor y = combine("atan2", Op::atan2, real_type(result_type({a, b})), a, b);
  // `a` over the squared radius. As in PyTorch, it is zero at the origin, and where the squares underflow.
  const auto over_radius = [](In g, In a, In b) {
    const Tensor own = a.to(compute_type(g.dtype()));
    const Tensor squared = square(own) + square(b.to(own.dtype()));
    return g * (own / where(squared == 0, 1, squared));
  };
  const auto by_second = [over_radius](In g, In a, In b) { return -over_radius(g, a, b); };
  record_elementwise("atan2", y, wrt(a, over_radius, b, a), wrt(b, by_second, a, b));
  return y;
}

Tensor minimum(Of a, Of b) {
  Tensor y = one_of("minimum", Op::minimum, a, b);
  const auto rule = [](In g, In own, In other) { return share(g, own, other, own > other); };
  record_elementwise("minimum", y, wrt(a, rule, a, b), wrt(b, rule, b, a));
  return y;
}

Tensor maximum(Of a, Of b) {
  Tensor y = one_of("maximum", Op::maximum, a, b);
  const auto rule = [](In g, In own, In other) { return share(g, own, other, own < other); };
  record_elementwise("maximum", y, wrt(a, rule, a, b), wrt(b, rule, b, a));
  return y;
}

}  // namespace plait
