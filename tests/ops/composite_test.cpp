// Elementwise operations with three operands or with options.

#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

struct Row {
  const char* name;
  int arity;
  Tensor (*run)(In);
  Tensor (*in_place)(In);
  Takes takes;
  Approx (*reference)(const Reals&);
};

/// A sum whose terms have each met a few roundings.
Approx terms(Real a, Real b) { return {a + b, 4 * (std::fabs(a) + std::fabs(b))}; }
Approx interpolated(Real start, Real end, Real weight) {
  return {start + weight * (end - start), 4 * (1 + std::fabs(weight)) * (std::fabs(start) + std::fabs(end))};
}

#define FORMS(name, ...) [](In x) { return name(x[0], __VA_ARGS__); }, [](In x) { return x[0].name##_(__VA_ARGS__); }
#define IS(expression) [](const Reals& e) -> Approx { return expression; }

const Row kRows[] = {
    {"add with alpha", 2, FORMS(add, x[1], {.alpha = 3}), Takes::all, IS(terms(e[0], 3 * e[1]))},
    {"sub with alpha", 2, FORMS(sub, x[1], {.alpha = 3}), Takes::numbers, IS(terms(e[0], -3 * e[1]))},
    {"clamp", 3, FORMS(clamp, x[1], x[2]), Takes::all, IS(std::min(std::max(e[0], e[1]), e[2]))},
    {"clamp below", 2, FORMS(clamp, x[1]), Takes::all, IS(std::max(e[0], e[1]))},
    {"clamp as clip", 2, FORMS(clip, {}, x[1]), Takes::all, IS(std::min(e[0], e[1]))},
    {"lerp", 3, FORMS(lerp, x[1], x[2]), Takes::floats, IS(interpolated(e[0], e[1], e[2]))},
    {"lerp by a number", 2, FORMS(lerp, x[1], 0.75), Takes::floats, IS(interpolated(e[0], e[1], 0.75))},
    {"addcmul", 3, FORMS(addcmul, x[1], x[2], {.value = 2}), Takes::numbers, IS(terms(e[0], 2 * e[1] * e[2]))},
    {"addcdiv", 3, FORMS(addcdiv, x[1], x[2], {.value = -0.5}), Takes::floats, IS(terms(e[0], -e[1] / e[2] / 2))},
};

void check_row(const Row& row, const Shape& a, const Shape& b, const Shape& c) {
  std::vector<Argument> arguments = {{a}, {b}, {c, {0.3, 3}}};
  arguments.resize(row.arity);
  check({row.name, arguments, row.run, [&](Ref x) { return elementwise(x[0].dtype, x, row.reference); }, row.in_place,
         row.takes});
}

TEST(Composite, MatchesTheReference) {
  for (const Row& row : kRows) {
    check_row(row, {}, {}, {});
    check_row(row, {3}, {2, 1}, {2, 1, 1});
    check_row(row, {2, 3}, {3}, {});
    for (const int64_t n : kLengths) check_row(row, {2, n, 4}, {2, n, 4}, {n, 1});
  }
}

TEST(Composite, WhereChoosesBetweenBroadcastOperands) {
  const auto run = [](In x) { return where(x[2], x[0], x[1]); };
  const auto reference = [](Ref x) {
    return elementwise(x[0].dtype, x, [](const Reals& e) { return e[2] != 0 ? e[0] : e[1]; });
  };
  check({"where", {{{}}, {{}}, mask({})}, run, reference});
  check({"where", {{{3}}, {{2, 1}}, mask({2, 1, 3})}, run, reference});
  for (const int64_t n : kLengths) check({"where", {{{2, n, 4}}, {{n, 1}}, mask({2, n, 4})}, run, reference});

  const Tensor condition = tensor({true, false});
  expect_values(where(condition, 1, 2.5), {float32, {2}, {1, 2.5}});
  expect_values(where(condition, 1, 2), {int64, {2}, {1, 2}});
  expect_values(tensor({kNaN, kInf}, {.dtype = float16}).where(~condition, 0), {float16, {2}, {0, kInf}});
  EXPECT_ERROR(TypeError, where(ones({2}), 1, 2), "where", "float32", "bool");
  EXPECT_ERROR(ShapeError, where(condition, ones({3}), 2), "where", "[2]", "[3]");
}

TEST(Composite, ScaleAndAddScalarAreTheOperators) {
  expect_values(scale(tensor({1, -2}), 3), {int64, {2}, {3, -6}});
  expect_values(tensor({1, -2}).add_scalar(0.5), {float32, {2}, {1.5, -1.5}});
}

TEST(Composite, ClampPassesNaNAndPrefersItsUpperBound) {
  for (const int64_t copies : {1, 3000}) {
    const Tensor x = tensor({kNaN, -kInf, 0.5, kInf}).repeat({copies, 1});
    expect_elements(clamp(x, 0, 1)[-1], {kNaN, 0, 0.5, 1});
    expect_elements(clamp(x, 3, 2)[-1], {kNaN, 2, 2, 2});
    expect_elements(clamp(x, kNaN)[-1], {kNaN, kNaN, kNaN, kNaN});
  }
  expect_values(clamp(tensor({1, 5}), 1.5), {float32, {2}, {1.5, 5}});
  expect_values(clamp(tensor({1, 5}, {.dtype = uint8}), 2, 4), {uint8, {2}, {2, 4}});
  EXPECT_ERROR(ValueError, clamp(ones({1}), {}, {}), "clamp");
}

TEST(Composite, IscloseTellsLargeIntegersApart) {
  const Tensor a = tensor({INT64_MAX, INT64_MIN, INT64_MIN});
  const Tensor b = tensor({INT64_MAX - 2, INT64_MIN + 1, INT64_MAX});
  expect_elements(isclose(a, b, {.rtol = 0, .atol = 1}), {0, 1, 0});
  expect_elements(isclose(tensor({-1, -128}, {int8}), tensor({1, 127}, {int8}), {.atol = 2}), {1, 0});
}

TEST(Composite, Atan2HasNoSlopeAtTheOrigin) {
  const Tensor a = tensor({0., 1.}, {.requires_grad = true});
  const Tensor b = tensor({0., 1.}, {.requires_grad = true});
  atan2(a, b).backward();
  expect_elements(cat({a.grad(), b.grad()}), {0, 0.5, 0, -0.5});
}

TEST(Composite, ClampPassesTheGradientOnItsBounds) {
  const Tensor x = tensor({-1., 0., 1., 2., 3.}, {.requires_grad = true});
  clamp(x, 0, 2).backward();
  expect_elements(x.grad(), {0, 1, 1, 1, 0});
}

TEST(Composite, LerpIsExactAtBothEnds) {
  const Tensor start = tensor({1e8, 0.1});
  const Tensor end = tensor({0.3, -1e9});
  expect_values(lerp(start, end, 0), to_values(start));
  expect_values(lerp(start, end, 1), to_values(end));
  expect_values(lerp(start, end, ones({2})), to_values(end));
}

TEST(Composite, HalfPrecisionIsRoundedOnlyAtTheEnd) {
  const auto half = [](double value) { return full({1}, value, {.dtype = float16}); };
  expect_elements(addcmul(half(0), half(1024), half(1024), {.value = 0x1p-10}), {1024});
  expect_elements(addcdiv(half(0), half(1024), half(0x1p-10), {.value = 0x1p-10}), {1024});
  expect_elements(add(half(-60000), half(40000), {.alpha = 2}), {20000});
  expect_elements(lerp(half(-60000), half(60000), 0.5), {0});
}

TEST(Composite, AFloatingFactorIsRefusedForIntegers) {
  EXPECT_ERROR(TypeError, add(tensor({1}), tensor({1}), {.alpha = 0.5}), "add", "int64");
  const Tensor x = arange(2);
  EXPECT_ERROR(TypeError, addcmul(x, x, x, {.value = 0.5}), "addcmul", "int64", "0.5");
  EXPECT_ERROR(TypeError, index_add(x, 0, x, x, {.alpha = 0.5}), "index_add", "int64", "0.5");
}

TEST(Composite, ANumberThatMayBecomeTheResultMustFitTheDType) {
  const Tensor x = ones({1}, {.dtype = uint8});
  EXPECT_ERROR(ValueError, clamp(x, 300), "clamp", "300", "uint8");
  EXPECT_ERROR(ValueError, clamp(x, {}, -1), "clamp", "-1");
  EXPECT_ERROR(ValueError, maximum(x, 300), "maximum", "300");
  EXPECT_ERROR(ValueError, minimum(-1, x), "minimum", "-1");
  EXPECT_ERROR(ValueError, where(x > 0, x, 300), "where", "300");
}

TEST(Composite, IscloseMatchesItsDefinition) {
  const auto run = [](In x) { return isclose(x[0], x[1], {.rtol = 0.25, .atol = 0.5}); };
  const auto reference = [](Ref x) {
    return elementwise(bool_, x, [](const Reals& e) {
      return e[0] == e[1] || (std::isfinite(e[1]) && std::fabs(e[0] - e[1]) <= 0.5 + 0.25 * std::fabs(e[1]));
    });
  };
  for (const int64_t n : kLengths) check({"isclose", {{{2, n, 4}, kTies}, {{n, 1}, kTies}}, run, reference});
  check({"isclose", {{{kEdgeCount, 1}, kEdges}, {{kEdgeCount}, kEdges}}, run, reference});

  const Tensor a = tensor({1., 1., kNaN});
  const Tensor b = tensor({1.000001, 1.0001, kNaN});
  expect_elements(isclose(a, b), {1, 0, 0});
  expect_elements(a.isclose(b, {.equal_nan = true}), {1, 0, 1});
  expect(!allclose(a, b) && allclose(a, b, {.rtol = 1e-3, .equal_nan = true}) && allclose(zeros({0}), ones({1})));
  EXPECT_ERROR(ValueError, isclose(a, b, {.rtol = -1}), "isclose", "-1");
}

TEST(Composite, EqualComparesShapesAndElements) {
  const Tensor x = arange(6).reshape({2, 3});
  expect(equal(x, x.clone()) && x.equal(x.to(float32)) && equal(zeros({0}), ones({0})));
  expect(!equal(x, x.flatten()) && !equal(x, x.flip(1)) && !equal(ones({1}), ones({2})));
  expect(!equal(tensor({kNaN}), tensor({kNaN})));
}

}  // namespace
}  // namespace plait::test
