// Functions of one tensor, each with its gradient.

#include <cmath>
#include <numbers>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/gamma.hpp>

#include "primitives/common.hpp"

namespace plait {
namespace {

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

/// Which value a gradient rule is given.
enum class Keep : std::uint8_t { input, output };
using Rule = Tensor (*)(In gradient, In kept);

Tensor with_rule(const char* name, In x, Tensor y, Keep keep, Rule rule) {
  record_elementwise(name, y, wrt(x, rule, keep == Keep::input ? x : y));
  return y;
}

/// A function of real numbers that is a primitive.
Tensor real(Op op, In x, Keep keep, Rule rule) {
  const DType dtype = real_type(result_type({x}));
  return with_rule(info(op).name, x, elementwise(info(op).name, {op, dtype, dtype}, {x}), keep, rule);
}

/// As `real`, for a function whose result may need float32's range or precision.
Tensor wide(Op op, In x, Keep keep, Rule rule) {
  if (is_autocasting()) return autocast(kSingleOnGpu, real, op, x, keep, rule);
  return real(op, x, keep, rule);
}

Tensor lgamma_gradient(In g, In x) {
  const auto compute = [&] { return (g * digamma(widened(x))).to(g.dtype()); };
  // A recorded chain saves its steps anyway.
  return is_recorded(g, x) ? compute() : in_one_pass(compute);
}

Tensor rounding(Op op, In x) {
  check_not_bool(info(op).name, x.dtype());
  if (!x.is_floating_point()) return x.clone();
  Tensor y = elementwise(info(op).name, {op, x.dtype(), x.dtype()}, {x});
  record_elementwise(info(op).name, y, wrt(x, zero_gradient));
  return y;
}

Tensor negated(const char* name, In x) {
  const DType dtype = result_type({x});
  check_not_bool(name, dtype);
  Tensor y = elementwise(name, {Op::neg, dtype, dtype}, {x});
  record_elementwise(name, y, wrt(x, [](In g) { return -g; }));
  return y;
}

}  // namespace

// clang-format off
Tensor sqrt(In x)    { return real(Op::sqrt,    x, Keep::output, [](In g, In y) { return g / (2 * y); }); }
Tensor exp(In x)     { return wide(Op::exp,     x, Keep::output, [](In g, In y) { return g * y; }); }
Tensor expm1(In x)   { return wide(Op::expm1,   x, Keep::output, [](In g, In y) { return g * (y + 1); }); }
Tensor log(In x)     { return wide(Op::log,     x, Keep::input,  [](In g, In x) { return g / x; }); }
Tensor log2(In x)    { return wide(Op::log2,    x, Keep::input,  [](In g, In x) { return g / (x * std::numbers::ln2); }); }
Tensor log10(In x)   { return wide(Op::log10,   x, Keep::input,  [](In g, In x) { return g / (x * std::numbers::ln10); }); }
Tensor log1p(In x)   { return wide(Op::log1p,   x, Keep::input,  [](In g, In x) { return g / (x + 1); }); }
Tensor sin(In x)     { return real(Op::sin,     x, Keep::input,  [](In g, In x) { return g * cos(x); }); }
Tensor cos(In x)     { return real(Op::cos,     x, Keep::input,  [](In g, In x) { return g * -sin(x); }); }
Tensor tan(In x)     { return wide(Op::tan,     x, Keep::output, [](In g, In y) { return g * (1 + y * y); }); }
Tensor asin(In x)    { return wide(Op::asin,    x, Keep::input,  [](In g, In x) { return g * rsqrt(1 - x * x); }); }
Tensor acos(In x)    { return wide(Op::acos,    x, Keep::input,  [](In g, In x) { return g * -rsqrt(1 - x * x); }); }
Tensor atan(In x)    { return real(Op::atan,    x, Keep::input,  [](In g, In x) { return g / (1 + x * x); }); }
Tensor sinh(In x)    { return wide(Op::sinh,    x, Keep::input,  [](In g, In x) { return g * cosh(x); }); }
Tensor cosh(In x)    { return wide(Op::cosh,    x, Keep::input,  [](In g, In x) { return g * sinh(x); }); }
Tensor tanh(In x)    { return real(Op::tanh,    x, Keep::output, [](In g, In y) { return g * (1 - y * y); }); }
Tensor sigmoid(In x) { return real(Op::sigmoid, x, Keep::output, [](In g, In y) { return g * (1 - y) * y; }); }
Tensor erf(In x)     { return real(Op::erf,     x, Keep::input,  [](In g, In x) { return g * kErfSlope * exp(-(x * x)); }); }
Tensor erfc(In x)    { return real(Op::erfc,    x, Keep::input,  [](In g, In x) { return g * -kErfSlope * exp(-(x * x)); }); }
Tensor lgamma(In x)  { return real(Op::lgamma,  x, Keep::input,  lgamma_gradient); }
// clang-format on

Tensor floor(In x) { return rounding(Op::floor, x); }
Tensor ceil(In x) { return rounding(Op::ceil, x); }
Tensor trunc(In x) { return rounding(Op::trunc, x); }

Tensor round(In x, RoundOptions options) {
  if (options.decimals == 0) return rounding(Op::round, x);
  check_floating("round", x.dtype());
  const double unit = std::pow(10.0, std::abs(static_cast<double>(options.decimals)));
  const Tensor wide = widened(x);
  if (options.decimals < 0) return (round(wide / unit) * unit).to(x.dtype());
  // A number too large to scale has no digits there to round.
  const Tensor scaled = wide * unit;
  Tensor y = unrecorded([&] { return where(isfinite(scaled), round(scaled) / unit, wide).to(x.dtype()); });
  record_elementwise("round", y, wrt(x, zero_gradient));
  return y;
}

Tensor reciprocal(In x) {
  if (is_autocasting()) return autocast(kSingleOnGpu, reciprocal, x);
  const DType dtype = real_type(x.dtype());
  return with_rule("reciprocal", x, elementwise("reciprocal", {Op::div, dtype, dtype}, {1, x}), Keep::output,
                   [](In g, In y) { return -g * (y * y); });
}

Tensor rsqrt(In x) {
  if (is_autocasting()) return autocast(kSingleOnGpu, rsqrt, x);
  const DType dtype = real_type(x.dtype());
  Tensor y = unrecorded([&] { return (1 / sqrt(x.to(working_type(dtype)))).to(dtype); });
  return with_rule("rsqrt", x, std::move(y), Keep::output, [](In g, In y) { return g * -0.5 * (y * y * y); });
}

Tensor neg(In x) { return negated("neg", x); }
Tensor negate(In x) { return negated("negate", x); }

Tensor abs(In x) {
  return with_rule("abs", x, elementwise("abs", {Op::abs, x.dtype(), x.dtype()}, {x}), Keep::input,
                   [](In g, In x) { return g * sign(x); });
}

Tensor sign(In x) {
  const DType dtype = x.dtype();
  if (!is_floating_point(dtype)) {
    const Tensor capped = elementwise("sign", {Op::minimum, dtype, dtype}, {x, 1});
    return dtype == bool_ || iinfo(dtype).min == 0 ? capped
                                                   : elementwise("sign", {Op::maximum, dtype, dtype}, {capped, -1});
  }
  Tensor y = elementwise("sign", {Op::sub, working_type(dtype), dtype}, {x > 0, x < 0});
  record_elementwise("sign", y, wrt(x, zero_gradient));
  return y;
}

Tensor square(In x) {
  if (is_autocasting()) return autocast(kSingleOnGpu, square, x);
  const DType dtype = x.dtype() == bool_ ? int64 : x.dtype();
  return with_rule("square", x, elementwise("square", {Op::mul, dtype, dtype}, {x, x}), Keep::input,
                   [](In g, In x) { return g * (2 * x); });
}

Tensor relu(In x) {
  const DType dtype = result_type({x});
  check_not_bool("relu", dtype);
  return with_rule("relu", x, elementwise("relu", {Op::maximum, dtype, dtype}, {x, 0}), Keep::output,
                   [](In g, In y) { return where(y <= 0, 0, g); });
}

Tensor leaky_relu(In x, double negative_slope) {
  check_floating("leaky_relu", x.dtype());
  const auto leak = [negative_slope](In value, In x) { return where(x > 0, value, value * negative_slope); };
  Tensor y = unrecorded([&] { return leak(x, x); });
  record_elementwise("leaky_relu", y, wrt(x, leak, x));
  return y;
}

}  // namespace plait
