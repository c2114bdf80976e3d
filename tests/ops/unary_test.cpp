#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

enum class Gives : std::uint8_t { same, real, truth };

struct Row {
  const char* name;
  Tensor (*function)(const Tensor&);
  Tensor (*in_place)(const Tensor&);
  Real (*reference)(Real);
  Gives gives;
  Takes takes = Takes::all;
  Domain domain = {};
  double ulps = 0;
  /// What OpenCL and CUDA document, where it is more.
  double gpu_ulps = 0;
};

Real inverse_erf(Real y) {
  if (!(std::fabs(y) < 1)) return std::fabs(y) == 1 ? y * kInf : kNaN;
  // Newton's method, on erfc in the tail, where erf has no digits left.
  const Real a = std::fabs(y);
  Real x = a < 0.5 ? a : std::sqrt(-std::log1p(-a * a));
  for (int round = 0; round < 100; ++round) {
    const Real miss = a < 0.5 ? std::erf(x) - a : (1 - a) - std::erfc(x);
    const Real step = miss * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi_v<Real>);
    x -= step;
    if (std::fabs(step) <= 0x1p-40L * x) break;
  }
  return std::copysign(x, y);
}

#define FORMS(name, ...)                                                                   \
#name, [](const Tensor& x) { return name(x __VA_OPT__(, ) __VA_ARGS__); },               \
                                                                          [](const Tensor& \
                                                                                 x) { return x.name##_(__VA_ARGS__); }
#define IS(expression) [](Real x) -> Real { return expression; }
#define MATH(name) FORMS(name), IS(std::name(x)), Gives::real, Takes::all

constexpr Domain kPositive{0.2, 9};
constexpr Domain kUnit{-0.9, 0.9};

const Row kRows[] = {
    {FORMS(neg), IS(-x), Gives::same, Takes::numbers},
    {FORMS(negate), IS(-x), Gives::same, Takes::numbers},
    {FORMS(abs), IS(std::fabs(x)), Gives::same},
    {FORMS(sign), IS((x > 0) - (x < 0)), Gives::same},
    {FORMS(floor), IS(std::floor(x)), Gives::same, Takes::numbers},
    {FORMS(ceil), IS(std::ceil(x)), Gives::same, Takes::numbers},
    {FORMS(trunc), IS(std::trunc(x)), Gives::same, Takes::numbers},
    {FORMS(round), IS(std::rint(x)), Gives::same, Takes::numbers},
    {FORMS(relu), IS(x < 0 ? 0 : x), Gives::same, Takes::numbers},
    {FORMS(leaky_relu, 0.25), IS(x > 0 ? x : x / 4), Gives::same, Takes::floats},
    {FORMS(bitwise_not), IS(~bits(x)), Gives::same, Takes::integers_and_bool},
    {FORMS(logical_not), IS(x == 0), Gives::truth, Takes::all, kTies},
    {"isnan", plait::isnan, nullptr, IS(std::isnan(x)), Gives::truth},
    {"isinf", plait::isinf, nullptr, IS(std::isinf(x)), Gives::truth},
    {"isfinite", plait::isfinite, nullptr, IS(std::isfinite(x)), Gives::truth},
    {FORMS(reciprocal), IS(1 / x), Gives::real, Takes::all, kPositive, 0, 2.5},
    {MATH(sqrt), kPositive, 0, 3},
    {FORMS(rsqrt), IS(1 / std::sqrt(x)), Gives::real, Takes::all, kPositive, 4, 5.5},
    {MATH(exp), {}, 4},
    {MATH(expm1), {}, 4},
    {MATH(log), kPositive, 4},
    {MATH(log2), kPositive, 4},
    {MATH(log10), kPositive, 4},
    {MATH(log1p), {-0.8, 9}, 4},
    {MATH(sin), {}, 4},
    {MATH(cos), {}, 4},
    {MATH(tan), {-1.3, 1.3}, 4, 5},
    {MATH(asin), kUnit, 4},
    {MATH(acos), kUnit, 4},
    {MATH(atan), {}, 4, 5},
    {MATH(sinh), {}, 4},
    {MATH(cosh), {}, 4},
    {MATH(tanh), {}, 4, 5},
    {FORMS(sigmoid), IS(1 / (1 + std::exp(-x))), Gives::real, Takes::all, {}, 4, 6},
    {MATH(erf), {-2, 2}, 4, 16},
    {MATH(erfc), {-2, 2}, 4, 16},
    {FORMS(erfinv), inverse_erf, Gives::real, Takes::all, kUnit, 4, 16},
    {MATH(lgamma), {2.5, 9}, 4, 16},
};

void check_row(const Row& row, const Argument& argument, bool smooth) {
  const auto reference = [&](Ref x) {
    const DType dtype = row.gives == Gives::truth  ? bool_
                        : row.gives == Gives::real ? floating(x[0].dtype)
                                                   : x[0].dtype;
    const bool is_mask = x[0].dtype == bool_ && row.takes == Takes::integers_and_bool;
    const double ulps = on_gpu() ? std::max(row.ulps, row.gpu_ulps) : row.ulps;
    // An integer becomes a floating number before the function sees it.
    return elementwise(dtype, {row.gives == Gives::real ? converted(x[0], dtype) : x[0]}, [&](const Reals& e) {
      const Real y = row.reference(e[0]);
      return is_mask ? Approx(bits(y) & 1) : Approx(y, ulps * std::fabs(y));
    });
  };
  check({.name = row.name,
         .arguments = {argument},
         .run = [&](In x) { return row.function(x[0]); },
         .reference = reference,
         .in_place = row.in_place != nullptr ? Operation([&](In x) { return row.in_place(x[0]); }) : Operation(),
         .takes = row.takes,
         .smooth = smooth});
}

TEST(Unary, MatchesTheReference) {
  for (const Row& row : kRows) {
    check_row(row, {{}, row.domain}, true);
    for (const int64_t n : kLengths) check_row(row, {{2, n, 4}, row.domain}, true);
  }
}

TEST(Unary, HoldsAtTheEdgesOfEveryDType) {
  for (const Row& row : kRows) check_row(row, {{kEdgeCount}, kEdges}, false);
}

TEST(Unary, SquareWrapsAndWidensOnlyBool) {
  const auto reference = [](Ref x) {
    const DType dtype = x[0].dtype == bool_ ? int64 : x[0].dtype;
    return elementwise(dtype, x, [&](const Reals& e) -> Real {
      return is_floating_point(dtype) ? e[0] * e[0] : bits(e[0]) * bits(e[0]);
    });
  };
  Case c{"square", {}, [](In x) { return square(x[0]); }, reference, [](In x) { return x[0].square_(); }};
  for (const int64_t n : kLengths) {
    c.arguments = {{{2, n, 4}}};
    check(c);
  }
  c.arguments = {{{kEdgeCount}, kEdges}};
  c.smooth = false;
  check(c);
}

// Numbers of every magnitude up to 2^`greatest`, with random digits.
Values every_magnitude(DType dtype, int greatest) {
  Rng rng;
  Values x{dtype, {}};
  const int least = std::ilogb(ulp(dtype, 0));
  const int each = 20'000 / (greatest - least);
  for (int exponent = least; exponent < greatest; ++exponent)
    for (const Real digits : draw(rng, float64, {each}, {1, 2}).data) x.push(held(dtype, std::ldexp(digits, exponent)));
  return x;
}

void expect_within_ulps(Tensor (*function)(const Tensor&), Real (*reference)(Real), Values x) {
  x.shape = {static_cast<int64_t>(x.data.size())};
  const Reals got = to_values(function(to_tensor(x))).data;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Real want = reference(x.data[i]);
    if (got[i] == held(x.dtype, want)) continue;
    ASSERT_LE(std::fabs(got[i] - want) / ulp(x.dtype, want), math_ulps())
        << x.dtype << " at " << std::hexfloat << x.data[i];
  }
}

TEST(Unary, RsqrtIsWithinFourUlpsEverywhere) {
  for (const DType dtype : kFloatingDTypes)
    expect_within_ulps(rsqrt, IS(1 / std::sqrt(x)), every_magnitude(dtype, std::ilogb(highest(dtype)) + 1));
}

TEST(Unary, ErfinvIsWithinFourUlpsEverywhere) {
  for (const DType dtype : kFloatingDTypes) {
    Rng rng;
    Values x = every_magnitude(dtype, 0);
    for (const Real y : draw(rng, dtype, {30'000}, {-1, 1}).data) x.push(y);
    // The tails are the hard part: every distance from 1 and from -1.
    for (const Real power : draw(rng, float64, {20'000}, {static_cast<double>(std::ilogb(ulp(dtype, 0.5))), 0}).data)
      x.push(held(dtype, (1 - std::exp2(power)) * (rng() % 2 == 0 ? 1 : -1)));
    expect_within_ulps(erfinv, inverse_erf, x);
  }
}

TEST(Unary, LgammaHasGradientsOnBothSidesOfZero) {
  const Values x{float64, {7}, {-3.7, -1.5, -0.3, 0.2, 1, 2, 150}};
  EXPECT_EQ(gradient_difference([](In in) { return lgamma(in[0]); }, {x}), "");
}

TEST(Unary, RoundTakesDecimalsAndSendsTiesToEven) {
  expect_elements(round(tensor({0.5, 1.5, 2.5, -0.5, -1.5, 8388609.})), {0, 2, 2, 0, -2, 8388609});
  for (const DType dtype : kFloatingDTypes) {
    expect_close(round(tensor({0.125, 0.375, -1.5}, {.dtype = dtype}), {.decimals = 2}), {0.12L, 0.38L, -1.5});
    expect_close(tensor({25., 35., -114.}, {.dtype = dtype}).round_({.decimals = -1}), {20, 40, -110});
  }
  // 1000 * 100 is beyond float16, and 1e38 * 100 beyond float32.
  expect_close(round(tensor({1000.}, {.dtype = float16}), {.decimals = 2}), {1000});
  expect_close(round(tensor({1e38, kInf, kNaN}), {.decimals = 2}), {1e38, kInf, kNaN});
}

TEST(Unary, NanToNumReplacesWhatIsNotFinite) {
  const auto reference = [](Ref x) {
    const DType dtype = x[0].dtype;
    return elementwise(dtype, x, [&](const Reals& e) {
      return std::isnan(e[0]) ? 0 : std::clamp(e[0], lowest(dtype), highest(dtype));
    });
  };
  for (const Argument& argument : {Argument{{2, 3}}, {{}}, {{0}}, {{kEdgeCount}, kEdges}, {{9001}, kEdges}})
    check({.name = "nan_to_num",
           .arguments = {argument},
           .run = [](In x) { return nan_to_num(x[0]); },
           .reference = reference,
           .in_place = [](In x) { return x[0].nan_to_num_(); },
           .smooth = argument.domain.pick != kEdges.pick});
  const Tensor x = tensor({kNaN, kInf, -kInf, 5.}, {.requires_grad = true});
  const Tensor y = nan_to_num(x, {.nan = kInf, .posinf = 2, .neginf = -3});
  expect_elements(y, {kInf, 2, -3, 5});
  y.backward();
  expect_elements(x.grad(), {0, 0, 0, 1});
}

TEST(Unary, KeepsTheSignOfZero) {
  const Tensor zero = tensor({0., -0.});
  expect_elements(1 / -zero, {-kInf, kInf});
  expect_elements(1 / abs(zero), {kInf, kInf});
  expect_elements(rsqrt(zero), {kInf, -kInf});
  expect_elements(1 / erfinv(zero), {kInf, -kInf});
  expect_elements(1 / round(tensor({0.4, -0.4})), {kInf, -kInf});
}

TEST(Unary, KinksTakeTheGradientThatPyTorchGives) {
  const auto slope_at_zero = [](Tensor (*function)(const Tensor&)) {
    const Tensor x = zeros({1}, {.requires_grad = true});
    function(x).backward();
    return x.grad();
  };
  expect_elements(slope_at_zero(relu), {0});
  expect_elements(slope_at_zero(abs), {0});
  expect_elements(slope_at_zero(sign), {0});
  expect_elements(slope_at_zero(sqrt), {kInf});
  expect_elements(slope_at_zero([](const Tensor& x) { return leaky_relu(x); }), {0.01});
}

}  // namespace
}  // namespace plait::test
