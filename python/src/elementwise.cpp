#include <map>

#include <fmt/format.h>

#include "define.hpp"

namespace plait::python {
namespace {

using Other = const Operand&;

/// Of the functions that the library lists by name. The test of the reference notices one that is missing.
const char* doc_of(std::string_view name) {
  static const std::map<std::string_view, const char*> docs = {
      {"neg", "`-input`."},
      {"negate", "Another name for `neg`."},
      {"abs", "The magnitude of each element."},
      {"sign", "-1, 0 or 1 for each element, with 0 for NaN."},
      {"square", "`input * input`."},
      {"sqrt", "The square root of each element."},
      {"rsqrt", "`1 / sqrt(input)`."},
      {"reciprocal", "`1 / input`."},
      {"floor", "Rounds each element down."},
      {"ceil", "Rounds each element up."},
      {"trunc", "Rounds each element towards zero."},
      {"exp", "e to the power of each element."},
      {"expm1", "`exp(input) - 1`, accurate near 0."},
      {"log", "The natural logarithm of each element."},
      {"log2", "The logarithm to base 2 of each element."},
      {"log10", "The logarithm to base 10 of each element."},
      {"log1p", "`log(1 + input)`, accurate near 0."},
      {"sin", "The sine of each element, in radians."},
      {"cos", "The cosine of each element, in radians."},
      {"tan", "The tangent of each element, in radians."},
      {"asin", "The inverse of `sin`, in [-pi/2, pi/2]."},
      {"acos", "The inverse of `cos`, in [0, pi]."},
      {"atan", "The inverse of `tan`, in [-pi/2, pi/2]."},
      {"sinh", "The hyperbolic sine of each element."},
      {"cosh", "The hyperbolic cosine of each element."},
      {"tanh", "The hyperbolic tangent of each element."},
      {"sigmoid", "`1 / (1 + exp(-input))`."},
      {"erf", "The error function of each element."},
      {"erfc", "`1 - erf(input)`, accurate for large elements."},
      {"erfinv", "The inverse of `erf`."},
      {"lgamma", "The logarithm of the magnitude of the gamma function."},
      {"relu", "`input` where it is positive, else 0. NaN passes through."},
      {"logical_not", "Whether each element is zero."},
      {"bitwise_not", "`~input`, for integers and bools."},
      {"mul", "`input * other`."},
      {"floor_divide", "`input // other`, which rounds down. On integers, a divisor of 0 is a ValueError."},
      {"remainder", "`input % other`, with the sign of `other`. On integers, a divisor of 0 is a ValueError."},
      {"fmod", "The remainder with the sign of `input`. On integers, a divisor of 0 is a ValueError."},
      {"pow", "`input ** exponent`."},
      {"atan2", "The angle of the point whose y is `input` and whose x is `other`, in [-pi, pi]."},
      {"logaddexp", "`log(exp(input) + exp(other))` without overflow."},
      {"minimum", "The lesser of each pair of elements. NaN wins."},
      {"maximum", "The greater of each pair of elements. NaN wins."},
      {"eq", "`input == other`, as bools."},
      {"ne", "`input != other`, as bools."},
      {"lt", "`input < other`, as bools."},
      {"le", "`input <= other`, as bools."},
      {"gt", "`input > other`, as bools."},
      {"ge", "`input >= other`, as bools."},
      {"logical_and", "Whether both of each pair of elements are non-zero."},
      {"logical_or", "Whether either of each pair of elements is non-zero."},
      {"logical_xor", "Whether just one of each pair of elements is non-zero."},
      {"bitwise_and", "`input & other`, for integers and bools."},
      {"bitwise_or", "`input | other`, for integers and bools."},
      {"bitwise_xor", "`input ^ other`, for integers and bools."},
      {"bitwise_left_shift", "`input << other`, for integers."},
      {"bitwise_right_shift", "`input >> other`, for integers."},
  };
  const auto doc = docs.find(name);
  return doc != docs.end() ? doc->second : "";
}

void bind_binary(Operations& operations, const std::string& name, Tensor (*compute)(Other, Other),
                 In (*update)(In, Other)) {
  const nb::arg second(name == "pow" ? "exponent" : "other");
  operations.both(name.c_str(), doc_of(name), compute, "input"_a, second);
  operations.method((name + '_').c_str(), fmt::format("`{}`, in place.", name).c_str(), update, "input"_a, second);
}

void bind_listed(Operations& operations) {
#define PLAIT_BIND(name)    \
  operations.with_in_place( \
      #name, doc_of(#name), +[](In x) { return name(x); }, +[](In x) -> In { return x.name##_(); }, "input"_a);
  PLAIT_UNARY_FUNCTIONS(PLAIT_BIND)
#undef PLAIT_BIND
#define PLAIT_BIND(name) bind_binary(operations, #name, name, [](In x, Other b) -> In { return x.name##_(b); });
  PLAIT_BINARY_FUNCTIONS(PLAIT_BIND)
#undef PLAIT_BIND
}

void bind_arithmetic(Operations& operations) {
  const auto alpha = "alpha"_a = 1;
  operations.both(
      "add", "`input + alpha * other`.", +[](Other a, Other b, Scalar alpha) { return add(a, b, {alpha}); }, "input"_a,
      "other"_a, nb::kw_only(), alpha);
  operations.method(
      "add_", "`add`, in place.", +[](In a, Other b, Scalar alpha) -> In { return a.add_(b, {alpha}); }, "input"_a,
      "other"_a, nb::kw_only(), alpha);
  operations.both(
      "sub", "`input - alpha * other`.", +[](Other a, Other b, Scalar alpha) { return sub(a, b, {alpha}); }, "input"_a,
      "other"_a, nb::kw_only(), alpha);
  operations.method(
      "sub_", "`sub`, in place.", +[](In a, Other b, Scalar alpha) -> In { return a.sub_(b, {alpha}); }, "input"_a,
      "other"_a, nb::kw_only(), alpha);
  using Mode = Maybe<std::string_view>;
  const auto mode = "rounding_mode"_a = nb::none();
  operations.both(
      "div", R"(`input / other`, rounded if `rounding_mode` is "floor" or "trunc".)",
      +[](Other a, Other b, Mode mode) { return div(a, b, {mode.value_or("")}); }, "input"_a, "other"_a, nb::kw_only(),
      mode);
  operations.method(
      "div_", "`div`, in place.", +[](In a, Other b, Mode mode) -> In { return a.div_(b, {mode.value_or("")}); },
      "input"_a, "other"_a, nb::kw_only(), mode);
  operations.both("scale", "`input * factor`.", &scale, "input"_a, "factor"_a);
  operations.both("add_scalar", "`input + term`.", &add_scalar, "input"_a, "term"_a);
  operations.with_in_place(
      "lerp", "`input + weight * (end - input)`, exact at both ends.",
      +[](In x, In end, Other weight) { return lerp(x, end, weight); },
      +[](In x, In end, Other weight) -> In { return x.lerp_(end, weight); }, "input"_a, "end"_a, "weight"_a);
  operations.with_in_place(
      "addcmul", "`input + value * tensor1 * tensor2`.",
      +[](In x, In a, In b, Scalar value) { return addcmul(x, a, b, {value}); },
      +[](In x, In a, In b, Scalar value) -> In { return x.addcmul_(a, b, {value}); }, "input"_a, "tensor1"_a,
      "tensor2"_a, nb::kw_only(), "value"_a = 1);
  operations.with_in_place(
      "addcdiv", "`input + value * tensor1 / tensor2`.",
      +[](In x, In a, In b, Scalar value) { return addcdiv(x, a, b, {value}); },
      +[](In x, In a, In b, Scalar value) -> In { return x.addcdiv_(a, b, {value}); }, "input"_a, "tensor1"_a,
      "tensor2"_a, nb::kw_only(), "value"_a = 1);
}

void bind_limiting(Operations& operations) {
  operations.with_in_place(
      "round", "Rounds to `decimals` places; ties go to even.",
      +[](In x, int decimals) { return round(x, {decimals}); },
      +[](In x, int decimals) -> In { return x.round_({decimals}); }, "input"_a, nb::kw_only(), "decimals"_a = 0);
  for (const char* name : {"clamp", "clip"})
    operations.with_in_place(
        name, "Limits each element. NaN passes through; where `min` exceeds `max`, the result is `max`.", &clamp,
        +[](In x, const Bound& min, const Bound& max) -> In { return x.clamp_(min, max); }, "input"_a,
        "min"_a = nb::none(), "max"_a = nb::none());
  operations.with_in_place(
      "leaky_relu", "`input` where it is positive, else `negative_slope * input`.",
      +[](In x, Number slope) { return leaky_relu(x, slope); },
      +[](In x, Number slope) -> In { return x.leaky_relu_(slope); }, "input"_a, "negative_slope"_a = 0.01);
  using Stand = Maybe<Number>;
  operations.with_in_place(
      "nan_to_num", "Replaces NaN by 0 and the infinities by the dtype's limits, unless told.",
      +[](In x, Stand nan, Stand high, Stand low) {
        return nan_to_num(x, {nan.value_or(0), high, low});
      },
      +[](In x, Stand nan, Stand high, Stand low) -> In {
        return x.nan_to_num_({nan.value_or(0), high, low});
      },
      "input"_a, "nan"_a = nb::none(), "posinf"_a = nb::none(), "neginf"_a = nb::none());
}

void bind_tests(Operations& operations) {
  operations.both(
      "isnan", "Whether each element is NaN.", +[](In x) { return isnan(x); }, "input"_a);
  operations.both(
      "isinf", "Whether each element is infinite.", +[](In x) { return isinf(x); }, "input"_a);
  operations.both(
      "isfinite", "Whether each element is neither NaN nor infinite.", +[](In x) { return isfinite(x); }, "input"_a);
  const auto bind_close = [&](const char* name, const char* doc, auto* f) {
    operations.both(name, doc, f, "input"_a, "other"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false);
  };
  bind_close(
      "isclose", "`abs(input - other) <= atol + rtol * abs(other)`; an infinity is close only to itself.",
      +[](In a, In b, Number rtol, Number atol, bool equal_nan) {
        return isclose(a, b, {rtol, atol, equal_nan});
      });
  bind_close(
      "allclose", "Whether `isclose` holds everywhere.", +[](In a, In b, Number rtol, Number atol, bool equal_nan) {
        return allclose(a, b, {rtol, atol, equal_nan});
      });
  operations.both(
      "equal", "Whether the shapes and all the elements are equal.", +[](In a, In b) { return equal(a, b); }, "input"_a,
      "other"_a);
}

}  // namespace

void bind_elementwise(Operations& operations) {
  bind_listed(operations);
  bind_arithmetic(operations);
  bind_limiting(operations);
  bind_tests(operations);
  // PyTorch's manual has the first name, and PyTorch takes the second.
  for (const char* source_name : {"src", "other"})
    operations.method(
        "copy_", "Writes another tensor, broadcast and converted, from any device.",
        +[](In x, Other source, bool) -> In {
          return source.tensor() != nullptr ? x.copy_(*source.tensor()) : x.fill_(source);
        },
        "input"_a, nb::arg(source_name), "non_blocking"_a = false);
  operations.both(
      "fill_", "Writes a number or a 0-d tensor to every element.",
      +[](In x, Other value) -> In { return x.fill_(value); }, "input"_a, "value"_a);
  operations.both(
      "zero_", "`fill_(0)`.", +[](In x) -> In { return x.zero_(); }, "input"_a);
}

}  // namespace plait::python
