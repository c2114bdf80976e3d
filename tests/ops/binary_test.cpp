#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using Pick = Domain::Pick;

enum class Gives : std::uint8_t { same, real, truth };

struct Row {
  const char* name;
  Tensor (*function)(const Operand&, const Operand&);
  Tensor (*in_place)(const Tensor&, const Operand&);
  Gives gives;
  Takes takes;
  Approx (*reference)(Real, Real);
  /// For integer dtypes, where it differs: the result modulo 2^64.
  uint64_t (*whole_reference)(Real, Real) = nullptr;
  Domain left = {};
  Domain right = {};
};

Approx math(Real y) { return {y, math_ulps() * std::fabs(y)}; }
/// A GPU need not round a quotient correctly.
Approx quotient(Real y) { return {y, on_gpu() ? 2.5 * std::fabs(y) : 0}; }

Real floored_remainder(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real truncated_quotient(Real a, Real b) { return std::rint((a - std::fmod(a, b)) / b); }

Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  const Real rest = std::fmod(a, b);
  return truncated_quotient(a, b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

/// Past the whole numbers that float32 holds, the roundings of the subtraction and the division show.
Approx rounded_quotient(Real y) { return {y, std::fabs(y) < 0x1p22 ? 0 : 4 * std::fabs(y)}; }

uint64_t whole_power(Real base, Real exponent) {
  if (exponent < 0) return std::fabs(base) != 1 ? 0 : bits(exponent) % 2 == 0 ? 1 : bits(base);
  uint64_t result = 1;
  uint64_t factor = bits(base);
  for (uint64_t left = bits(exponent); left != 0; left /= 2, factor *= factor)
    if (left % 2 == 1) result *= factor;
  return result;
}

uint64_t shifted_right(Real a, Real count) {
  return bits(std::floor(std::ldexp(a, count < 0 || count > 64 ? -64 : -static_cast<int>(count))));
}

Approx log_add_exp(Real a, Real b) {
  if (std::isnan(a) || std::isnan(b)) return kNaN;
  if (std::isinf(a) && a == b) return a;
  const Real y = std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
  return {y, std::fabs(y) + 2 * math_ulps()};
}

#define FORMS(name, ...) \
#name, [](const Operand& a, const Operand& b) { return name(a, b __VA_OPT__(, ) __VA_ARGS__); }, \
      [](const Tensor& a, const Operand& b) { return a.name##_(b __VA_OPT__(, ) __VA_ARGS__); }
#define IS(expression) [](Real a, Real b) -> Approx { return expression; }
#define WHOLE(expression) [](Real a, Real b) -> uint64_t { return expression; }
#define TRUTH(name, expression) FORMS(name), Gives::truth, Takes::all, IS(expression), nullptr, kTies, kTies

constexpr Domain kDivisor{-4, 4, Pick::divisor};
constexpr Domain kPositiveDivisor{0.5, 4, Pick::divisor};

// clang-format off
const Row kRows[] = {
    {FORMS(add), Gives::same, Takes::all, IS(a + b), WHOLE(bits(a) + bits(b))},
    {FORMS(sub), Gives::same, Takes::numbers, IS(a - b), WHOLE(bits(a) - bits(b))},
    {FORMS(mul), Gives::same, Takes::all, IS(a * b), WHOLE(bits(a) * bits(b))},
    {FORMS(div), Gives::real, Takes::all, IS(quotient(a / b)), nullptr, {}, kPositiveDivisor},
    {FORMS(floor_divide), Gives::same, Takes::numbers, IS(rounded_quotient(floored_quotient(a, b))), nullptr, {-9, 9},
     kDivisor},
    {FORMS(div, {.rounding_mode = "floor"}), Gives::same, Takes::numbers, IS(rounded_quotient(floored_quotient(a, b))),
     nullptr, {-9, 9}, kDivisor},
    {FORMS(div, {.rounding_mode = "trunc"}), Gives::same, Takes::numbers, IS(rounded_quotient(std::trunc(a / b))),
     WHOLE(bits(truncated_quotient(a, b))), {-9, 9}, kDivisor},
    {FORMS(remainder), Gives::same, Takes::numbers, IS(floored_remainder(a, b)), nullptr, {-9, 9}, kDivisor},
    {FORMS(fmod), Gives::same, Takes::numbers, IS(std::fmod(a, b)), nullptr, {-9, 9}, kDivisor},
    {FORMS(pow), Gives::same, Takes::numbers, IS(math(std::pow(a, b))), whole_power, {0.5, 3}, {-2, 3}},
    {FORMS(atan2), Gives::real, Takes::all, IS(math(std::atan2(a, b)))},
    {FORMS(logaddexp), Gives::real, Takes::all, log_add_exp},
    {FORMS(minimum), Gives::same, Takes::all, IS(std::isnan(b) ? b : std::min(a, b))},
    {FORMS(maximum), Gives::same, Takes::all, IS(std::isnan(b) ? b : std::max(a, b))},
    {TRUTH(eq, a == b)},
    {TRUTH(ne, a != b)},
    {TRUTH(lt, a < b)},
    {TRUTH(le, a <= b)},
    {TRUTH(gt, a > b)},
    {TRUTH(ge, a >= b)},
    {TRUTH(logical_and, a != 0 && b != 0)},
    {TRUTH(logical_or, a != 0 || b != 0)},
    {TRUTH(logical_xor, (a != 0) != (b != 0))},
    {FORMS(bitwise_and), Gives::same, Takes::integers_and_bool, nullptr, WHOLE(bits(a) & bits(b))},
    {FORMS(bitwise_or), Gives::same, Takes::integers_and_bool, nullptr, WHOLE(bits(a) | bits(b))},
    {FORMS(bitwise_xor), Gives::same, Takes::integers_and_bool, nullptr, WHOLE(bits(a) ^ bits(b))},
    {FORMS(bitwise_left_shift), Gives::same, Takes::integers, nullptr, WHOLE(b<0 || b> 63 ? 0 : bits(a) << bits(b)),
     {-99, 99}, {0, 9}},
    {FORMS(bitwise_right_shift), Gives::same, Takes::integers, nullptr, shifted_right, {-99, 99}, {0, 9}},
};
// clang-format on

Values reference(const Row& row, const Values& a, const Values& b) {
  const DType operands = row.gives == Gives::real ? floating(a.dtype) : a.dtype;
  const bool is_whole = row.whole_reference != nullptr && !is_floating_point(operands);
  return elementwise(
      row.gives == Gives::truth ? bool_ : operands, {converted(a, operands), converted(b, operands)},
      [&](const Reals& e) { return is_whole ? Approx(row.whole_reference(e[0], e[1])) : row.reference(e[0], e[1]); });
}

void check_row(const Row& row, const Argument& a, const Argument& b, bool smooth = true) {
  check({.name = row.name,
         .arguments = {a, b},
         .run = [&](In x) { return row.function(x[0], x[1]); },
         .reference = [&](Ref x) { return reference(row, x[0], x[1]); },
         .in_place = [&](In x) { return row.in_place(x[0], x[1]); },
         .takes = row.takes,
         .smooth = smooth});
}

TEST(Binary, MatchesTheReference) {
  for (const Row& row : kRows)
    for (const int64_t n : kLengths) check_row(row, {{2, n, 4}, row.left}, {{2, n, 4}, row.right});
}

TEST(Binary, Broadcasts) {
  const std::pair<Shape, Shape> pairs[] = {
      {{}, {}}, {{3, 2}, {}}, {{}, {3}}, {{2, 3}, {3}}, {{2, 1, 3}, {2, 1}}, {{0, 1}, {3}}, {{1031, 8}, {1031, 1}}};
  for (const Row& row : kRows)
    for (const auto& [a, b] : pairs) check_row(row, {a, row.left}, {b, row.right});
}

TEST(Binary, HoldsForEveryPairOfEdgeValues) {
  for (const Row& row : kRows) {
    const Domain right = row.right.pick == Pick::divisor ? Domain{.pick = Pick::divisor_edges} : kEdges;
    check_row(row, {{kEdgeCount, 1}, kEdges}, {{kEdgeCount}, right}, false);
  }
}

// The number is of the tensor's own kind, so it leaves the dtype as it is.
Scalar number_for(DType dtype, double number) {
  if (dtype == bool_) return true;
  return is_floating_point(dtype) ? Scalar(number) : Scalar(static_cast<int>(std::ceil(std::fabs(number))));
}

Values as_values(DType dtype, double number) { return {dtype, {}, {number_for(dtype, number).to<double>()}}; }

TEST(Binary, TakesANumberOnEitherSide) {
  for (const Row& row : kRows) {
    // Small whole and half numbers are the ones that get paths of their own, in `pow` above all.
    for (const double number : {1., 2., 3., 0.5, -0.5, -1., -2., 2.5}) {
      const std::string name = std::string(row.name) + " with " + std::to_string(number);
      const Shape shape = number == 2.5 ? Shape{9001} : Shape{5};
      check({.name = name + " on the right",
             .arguments = {{shape, row.left}},
             .run = [&](In x) { return row.function(x[0], number_for(x[0].dtype(), number)); },
             .reference = [&](Ref x) { return reference(row, x[0], as_values(x[0].dtype, number)); },
             .in_place = [&](In x) { return row.in_place(x[0], number_for(x[0].dtype(), number)); },
             .takes = std::string_view(row.name) == "pow" ? Takes::all : row.takes});
      if (number < 2) continue;
      check({.name = name + " on the left",
             .arguments = {{shape, row.right}},
             .run = [&](In x) { return row.function(number_for(x[0].dtype(), number), x[0]); },
             .reference = [&](Ref x) { return reference(row, as_values(x[0].dtype, number), x[0]); },
             .takes = row.takes});
    }
  }
}

TEST(Binary, OperatorsAreTheNamedFunctions) {
  const Tensor a = tensor({-7, 6, 2});
  const Tensor b = tensor({2, 3, 2});
#define EXPECT_OPERATOR(symbol, name)               \
  expect_values(a symbol b, to_values(name(a, b))); \
  expect_values(a symbol 2, to_values(a.name(2)));  \
  expect_values(3 symbol b, to_values(name(3, b)));
#define EXPECT_COMPOUND(symbol, compound, name) \
  EXPECT_OPERATOR(symbol, name)                 \
  expect_values(a.to(name(a, b).dtype()).clone() compound b, to_values(name(a, b)));
  EXPECT_COMPOUND(+, +=, add)
  EXPECT_COMPOUND(-, -=, sub)
  EXPECT_COMPOUND(*, *=, mul)
  EXPECT_COMPOUND(/, /=, div)
  EXPECT_COMPOUND(%, %=, remainder)
  EXPECT_COMPOUND(&, &=, bitwise_and)
  EXPECT_COMPOUND(|, |=, bitwise_or)
  EXPECT_COMPOUND(^, ^=, bitwise_xor)
  EXPECT_COMPOUND(<<, <<=, bitwise_left_shift)
  EXPECT_COMPOUND(>>, >>=, bitwise_right_shift)
  EXPECT_OPERATOR(==, eq)
  EXPECT_OPERATOR(!=, ne)
  EXPECT_OPERATOR(<, lt)
  EXPECT_OPERATOR(<=, le)
  EXPECT_OPERATOR(>, gt)
  EXPECT_OPERATOR(>=, ge)
  expect_elements(-a, {7, -6, -2});
  expect_elements(+a, {-7, 6, 2});
  expect_elements(~a, {6, -7, -3});
  expect_elements(max(a, b), {2, 6, 2});
  expect_elements(a.min(b), {-7, 3, 2});
}

TEST(Binary, IntegerDivisionIsExactBeyondWhatADoubleHolds) {
  const Tensor a = tensor({(int64_t{1} << 62) + 5, -(int64_t{1} << 61) - 1, int64_t{-1}});
  expect_elements(floor_divide(a, 2), {0x1p61L + 2, -0x1p60L - 1, -1});
  expect_elements(a % -4, {-3, -1, -1});
}

TEST(Binary, NarrowIntegersAreFlooredByAnyNumber) {
  for (const DType dtype : {int8, uint8, int16, uint16}) {
    const Tensor whole = arange(iinfo(dtype).min, static_cast<int64_t>(iinfo(dtype).max) + 1);
    const Tensor x = whole.to(dtype);
    for (const int divisor : {1, 7, 127, 128, 255, 256, 32767, 70000, -1, -7, -128}) {
      const Tensor quotient = floor(whole.to(float64) / divisor).to(int64);
      EXPECT_TRUE(equal(floor_divide(x, divisor), quotient.to(dtype))) << dtype << " over " << divisor;
      EXPECT_TRUE(equal(x % divisor, (whole - quotient * divisor).to(dtype))) << dtype << " over " << divisor;
    }
  }
}

TEST(Binary, TheLeastIntegerOverMinusOneWraps) {
  for (const DType dtype : {int8, int16, int32, int64}) {
    for (const int64_t size : {1, 9001}) {
      const Tensor least = full({size}, iinfo(dtype).min, {.dtype = dtype});
      expect_filled(floor_divide(least, -1), dtype, {size}, lowest(dtype));
      expect_filled(least % full_like(least, -1), dtype, {size}, 0);
    }
  }
}

TEST(Binary, IntegerDivisionByZeroIsRefusedAtTheCall) {
  for (const int64_t size : {3, 300'001}) {
    const Tensor x = arange(size);
    const Tensor last_is_zero = x + 1 - size;
    EXPECT_ERROR(ValueError, floor_divide(x, last_is_zero), "floor_divide", "zero");
    EXPECT_ERROR(ValueError, x % last_is_zero, "remainder", "zero");
    EXPECT_ERROR(ValueError, fmod(x, 0), "fmod", "zero");
    EXPECT_ERROR(ValueError, div(1, x, {.rounding_mode = "trunc"}), "div", "zero");
    EXPECT_ERROR(ValueError, x.remainder_(last_is_zero), "remainder", "zero");
    expect_elements(x[-1], {static_cast<Real>(size - 1)});
  }
  expect_elements(tensor({1, -1, 0}) / 0, {kInf, -kInf, kNaN});
  expect_filled(floor_divide(zeros({0}, {.dtype = int64}), tensor({0})), int64, {0}, 0);
}

TEST(Binary, FloorDivideAgreesWithRemainder) {
  // The quotient rounds to 10, but the double nearest 0.1 goes into 1 only nine times.
  const Tensor one = ones({1}, {.dtype = float64});
  expect_elements(floor_divide(one, 0.1), {9});
  expect_elements(one % 0.1, {std::fmod(1., 0.1)});
}

TEST(Binary, PowersHaveDerivativesAtZero) {
  const Reals first[] = {{0, 0}, {1, 1}, {0, -4}, {0, 12}};
  const Reals second[] = {{0, 0}, {0, 0}, {2, 2}, {0, -12}};
  for (int power = 0; power < 4; ++power) {
    for (const bool as_tensor : {false, true}) {
      const Tensor x = tensor({0., -2.}, {.requires_grad = true});
      const Tensor y = as_tensor ? pow(x, full({2}, 1. * power)) : pow(x, power);
      const Tensor slope = autograd::grad({y}, {x}, {.create_graph = true})[0];
      expect_close(slope, first[power]);
      // The added term keeps a constant slope connected to x.
      expect_close(autograd::grad({slope + 0 * x}, {x})[0], second[power]);
    }
  }
  const Tensor exponent = tensor({3., 0., 3.}, {.requires_grad = true});
  pow(tensor({0., 0., 2.}), exponent).backward();
  expect_close(exponent.grad(), {0, 0, 8 * std::log(2.L)});
}

TEST(Binary, AnIntegerOperandDoesNotWrapInAGradient) {
  const Values base{float64, {3}, {20, 2, 3}};
  const Values whole{uint8, {3}, {0, 1, 200}};
  for (Tensor (*function)(const Operand&, const Operand&) : {logaddexp, mul, maximum})
    EXPECT_EQ(gradient_difference([&](In x) { return function(x[0], x[1]); }, {base, whole}), "");
  EXPECT_EQ(gradient_difference([](In x) { return pow(x[0], x[1]); }, {base, {uint8, {3}, {0, 1, 2}}}), "");
}

TEST(Binary, AHalfPrecisionQuotientIsTruncatedBeforeItIsRounded) {
  expect_elements(div(tensor({3074.}, {.dtype = float16}), 3, {.rounding_mode = "trunc"}), {1024});
}

TEST(Binary, TiesShareTheGradient) {
  for (const auto function : {minimum, maximum, logaddexp}) {
    const Tensor a = tensor({2.}, {.requires_grad = true});
    const Tensor b = tensor({2.}, {.requires_grad = true});
    function(a, b).backward();
    expect_close(a.grad(), {0.5});
    expect_close(b.grad(), {0.5});
    EXPECT_EQ(gradient_difference([&](In x) { return function(x[0], x[0]); }, {{float64, {1}, {2}}}), "");
  }
  // Unlike the other two, it is smooth at a tie.
  const Values two{float64, {1}, {2}};
  EXPECT_EQ(gradient_difference([](In x) { return logaddexp(x[0], x[1]); }, {two, two}), "");
}

TEST(Binary, RefusesBadArguments) {
  EXPECT_ERROR(ShapeError, ones({2, 3}) + ones({4}), "add", "[2, 3]", "[4]");
  EXPECT_ERROR(ShapeError, ones({0}) < ones({2}), "lt", "[0]", "[2]");
  EXPECT_ERROR(ValueError, div(ones({1}), 2, {.rounding_mode = "up"}), "div", "up", "floor");
  EXPECT_ERROR(ValueError, pow(tensor({2}), -1), "pow", "-1");
  EXPECT_ERROR(TypeError, ones({1}) & 1, "bitwise_and", "float32");
  EXPECT_ERROR(ValueError, Tensor() + 1, "undefined");
}

}  // namespace
}  // namespace plait::test
