#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

constexpr int64_t kDraws = 100'000;

class Random : public testing::Test {
  void SetUp() override { manual_seed(7); }
};

// By the Dvoretzky-Kiefer-Wolfowitz inequality, a true sample strays this far with a chance of 2 in e^18.
Real allowed_gap(std::size_t draws) { return 3 / std::sqrt(static_cast<Real>(draws)); }

void expect_distribution(const Tensor& x, const std::function<Real(Real)>& cdf, Here here = {}) {
  Reals draws = to_values(x).data;
  std::sort(draws.begin(), draws.end());
  Real gap = 0;
  for (std::size_t i = 0; i < draws.size(); ++i)
    gap = std::max(gap, std::fabs(cdf(draws[i]) - (i + 0.5L) / draws.size()));
  if (!(gap < allowed_gap(draws.size()) + ulp(x.dtype(), 1)))
    fail_test("the distribution is off by " + std::to_string(gap), here);
}

void expect_uniform(const Tensor& x, Real low, Real high, Here here = {}) {
  expect_distribution(
      x, [&](Real e) { return (e - low) / (high - low); }, here);
  const Reals draws = to_values(x).data;
  expect(std::all_of(draws.begin(), draws.end(), [&](Real e) { return e >= held(x.dtype(), low) && e < high; }), here);
}

void expect_normal(const Tensor& x, Real mean, Real deviation, Here here = {}) {
  expect_distribution(
      x, [&](Real e) { return std::erfc((mean - e) / (deviation * std::sqrt(2.L))) / 2; }, here);
  expect(static_cast<bool>(x.isfinite().all()), here);
}

/// Expects exactly the numbers in `shares`, each in its proportion.
void expect_shares(const Tensor& x, const std::map<Real, Real>& shares, Here here = {}) {
  std::map<Real, Real> seen;
  for (const Real e : to_values(x).data) seen[e] += 1.L / x.numel();
  expect(seen.size() == shares.size(), here);
  for (const auto& [number, share] : shares) expect(std::fabs(seen[number] - share) < allowed_gap(x.numel()), here);
}

TEST_F(Random, RandAndRandnHaveTheirDistributionsInEveryFloatingDType) {
  for (const DType dtype : kFloatingDTypes) {
    const Tensor x = rand({kDraws}, {.dtype = dtype});
    const Tensor y = randn_like(x);
    expect(x.dtype() == dtype && y.dtype() == dtype && y.shape() == x.shape());
    expect_uniform(x, 0, 1);
    expect_normal(y, 0, 1);
    expect_uniform(x.uniform_(-2, 6), -2, 6);
    expect_normal(x.normal_(1, 3), 1, 3);
  }
}

TEST_F(Random, Float64DrawsUseAllTheirDigits) {
  for (const Tensor& x : {rand({99}, {.dtype = float64}), randn({99}, {.dtype = float64})})
    expect(static_cast<bool>((x != x.to(float32)).all()));
}

TEST_F(Random, NormalTailsAreNotCutOff) {
  // Of a million draws 2,700 lie beyond three deviations and 63 beyond four, give or take the square roots of those.
  const Tensor size = randn({1'000'000}).abs();
  EXPECT_NEAR((size > 3).sum().item<double>(), 2700, 5 * 52);
  EXPECT_NEAR((size > 4).sum().item<double>(), 63, 5 * 8);
}

TEST_F(Random, DrawsAreUncorrelated) {
  const Tensor x = randn({kDraws});
  // A shift of half the length would count each product twice, and so widen the spread.
  for (const Tensor& other : {x.roll(1), x.roll(2), x.roll(4096), randn({kDraws})})
    EXPECT_LT(std::fabs((x * other).mean().item<double>()), 5 / std::sqrt(kDraws));
}

TEST_F(Random, ScaledFormsHaveTheirDistributions) {
  expect_normal(normal({kDraws}, -2, 0.5), -2, 0.5);
  expect_normal(he_normal({500, 200}), 0, 0.1);
  expect_uniform(xavier_uniform({400, 200}), -0.1, 0.1);
  expect_uniform(xavier_uniform({100, 50, 2, 2}), -0.1, 0.1);
  expect_uniform(rand_like(empty({kDraws}, {.dtype = int8}), {.dtype = float32}), 0, 1);
  const Tensor each = normal(tensor({{0.}, {10.}}), full({kDraws}, 2.));
  expect_normal(each[0], 0, 2);
  expect_normal(each[1], 10, 2);
  expect_elements(normal(tensor({3., 4.}), 0), {3, 4});
}

TEST_F(Random, InPlaceFormsFillOnlyTheirView) {
  const Tensor x = zeros({kDraws, 2});
  x(all, 1).uniform_(1, 2);
  expect_uniform(x(all, 1), 1, 2);
  expect_filled(x(all, 0), float32, {kDraws}, 0);
}

TEST_F(Random, RandintCoversItsRangeEvenly) {
  expect_shares(randint(-1, 2, {kDraws}), {{-1, 1. / 3}, {0, 1. / 3}, {1, 1. / 3}});
  for (const DType dtype : kDTypes) {
    const Tensor x = randint(2, {2000}, {.dtype = dtype});
    expect(x.dtype() == dtype);
    expect_shares(x, {{0, 0.5}, {1, 0.5}});
  }
  expect_shares(randint(254, 256, {2000}, {.dtype = uint8}), {{254, 0.5}, {255, 0.5}});
  // A plain remainder would favour the low part of a range this wide.
  expect_distribution(randint(-(int64_t{1} << 62), INT64_MAX, {kDraws}).to(float64),
                      [](Real e) { return (e + 0x1p62L) / 0x3p62L; });
  expect_shares(randint(INT64_MIN, INT64_MAX, {kDraws}) & 1, {{0, 0.5}, {1, 0.5}});
}

TEST_F(Random, RandpermGivesEachOrderEqually) {
  for (const int64_t size : {0, 1, 9001}) {
    const Tensor x = randperm(size);
    expect_values(x.sort().values, tabulate(int64, {size}, [](const Shape& i) { return i[0]; }));
  }
  std::vector<int> codes;
  for (int draw = 0; draw < 3000; ++draw) {
    const std::vector<int> order = randperm(3, {.dtype = int32}).to_vector<int>();
    codes.push_back(10 * order[0] + order[1]);
  }
  expect_shares(tensor(codes), {{1, 1. / 6}, {2, 1. / 6}, {10, 1. / 6}, {12, 1. / 6}, {20, 1. / 6}, {21, 1. / 6}});
}

TEST_F(Random, BernoulliFollowsEachProbability) {
  for (const DType dtype : kFloatingDTypes) {
    const Tensor x = bernoulli(tensor({{0.}, {0.25}, {1.}}, {.dtype = dtype}).expand({3, kDraws}));
    expect_filled(x[0], dtype, {kDraws}, 0);
    expect_shares(x[1], {{0, 0.75}, {1, 0.25}});
    expect_filled(x[2], dtype, {kDraws}, 1);
  }
  // A draw of only eight bits would make this one in 256.
  EXPECT_LT(bernoulli(full({kDraws}, 1e-8, {.dtype = bfloat16})).sum().item<int>(), 3);
}

TEST_F(Random, MultinomialFollowsTheWeights) {
  const Tensor weights = tensor({0., 1., 0., 3., 4., 0.});
  for (const DType dtype : {float16, float32, float64})
    expect_shares(multinomial(weights.to(dtype), kDraws, true), {{1, 0.125}, {3, 0.375}, {4, 0.5}});
  const Tensor pairs = multinomial(weights.expand({kDraws, 6}), 2);
  expect(pairs.shape() == Shape{kDraws, 2} && pairs.dtype() == int64 && (pairs(all, 0) != pairs(all, 1)).all());
  expect_shares(pairs(all, 0), {{1, 0.125}, {3, 0.375}, {4, 0.5}});
  expect_shares(pairs(all, 1)[pairs(all, 0) == 4], {{1, 0.25}, {3, 0.75}});
  expect_elements(multinomial(eye(3), 2, true), {0, 0, 1, 1, 2, 2});
}

TEST_F(Random, ASeedOrAStateRepeatsTheStream) {
  const auto draw_all = [](const std::optional<Generator>& g) {
    const Tensor half = full({8}, 0.5);
    return to_values(
               cat({rand({5}, {.generator = g}), randn({9001}, {.generator = g}), randint(99, {5}, {.generator = g}),
                    randperm(9, {.generator = g}), bernoulli(half, {g}), multinomial(half, 3, false, {g}),
                    normal(half, 1, {g}), empty({4}).uniform_(0, 1, {g}), empty({4}).normal_(0, 1, {g})}))
        .data;
  };
  const Reals first = draw_all({});
  const Generator::State state = default_generator().get_state();
  const Generator own(7);
  expect(draw_all(own) == first && default_generator().get_state() == state && own.initial_seed() == 7);
  const Reals second = draw_all({});
  expect(second != first && draw_all(Generator(8)) != first);
  default_generator().set_state(state);
  expect(draw_all({}) == second);
  manual_seed(7);
  expect(draw_all({}) == first);
}

TEST_F(Random, RandHasTheSameBitsOnEveryDeviceAndAtEverySize) {
  const Tensor large = rand({300'007}, {.generator = Generator(3)});
  expect_values(large[slice(0, 10)], to_values(rand({10}, {.device = "cpu", .generator = Generator(3)})));
}

TEST_F(Random, TakesEmptyAndZeroDimensionalShapes) {
  for (const Shape& shape : {Shape{}, Shape{0, 2}})
    for (const Tensor& x :
         {rand(shape), randn(shape), randint(3, shape), bernoulli(zeros(shape)), empty(shape).normal_()})
      expect(to_values(x).shape == shape);
  expect(he_normal({2, 0}).numel() == 0 && xavier_uniform({0, 0}).numel() == 0);
}

TEST_F(Random, RefusesBadArguments) {
  EXPECT_ERROR(TypeError, rand({1}, {.dtype = int32}), "rand", "int32");
  EXPECT_ERROR(TypeError, randn_like(arange(2)), "randn", "int64");
  EXPECT_ERROR(TypeError, arange(2).uniform_(), "uniform_", "int64");
  EXPECT_ERROR(ValueError, empty({1}).uniform_(2, 1), "uniform_", "2");
  EXPECT_ERROR(ValueError, normal({2}, 0, -1), "normal", "-1");
  EXPECT_ERROR(ValueError, normal(0, tensor({-1.})), "normal", "-1");
  EXPECT_ERROR(ValueError, randint(3, 3, {1}), "randint", "3");
  EXPECT_ERROR(ValueError, randint(257, {1}, {.dtype = uint8}), "randint", "uint8");
  EXPECT_ERROR(ValueError, randperm(200, {.dtype = int8}), "randperm", "int8");
  EXPECT_ERROR(DimensionError, xavier_uniform({3}), "xavier_uniform");
  for (const double bad : {-0.1, 1.1, kNaN}) {
    EXPECT_ERROR(ValueError, bernoulli(tensor({0.5, bad})), "bernoulli");
  }
  for (const double bad : {-1., 0., kInf, kNaN}) {
    EXPECT_ERROR(ValueError, multinomial(tensor({0., bad}), 1), "multinomial");
  }
  EXPECT_ERROR(ValueError, multinomial(ones({2}), 3), "multinomial", "3");
  EXPECT_ERROR(DimensionError, multinomial(ones({1, 1, 2}), 1), "multinomial");
}

}  // namespace
}  // namespace plait::test
