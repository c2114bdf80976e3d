#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

enum class Gives : std::uint8_t { same, wide, real, index, truth };

struct Row {
  const char* name;
  Tensor (*run)(const Tensor&, const Dims&, bool keepdim);
  Gives gives;
  Takes takes;
  Approx (*reference)(const Reals&);
  /// For integer dtypes, where it differs: the result modulo 2^64.
  uint64_t (*whole_reference)(const Reals&) = nullptr;
  Domain domain = {};
  bool needs_an_element = false;
  bool takes_one_dim = false;
};

uint64_t whole_sum(const Reals& x) {
  uint64_t sum = 0;
  for (const Real e : x) sum += bits(e);
  return sum;
}

uint64_t whole_product(const Reals& x) {
  uint64_t product = 1;
  for (const Real e : x) product *= bits(e);
  return product;
}

Approx product(const Reals& x) {
  Real result = 1;
  for (const Real e : x) result *= e;
  return {result, static_cast<Real>(x.size()) * std::fabs(result)};
}

Approx average(const Reals& x) {
  const Approx sum = total(x);
  const auto n = static_cast<Real>(x.size());
  return {sum.value / n, (sum.error + 3 * std::fabs(sum.value)) / n};
}

Approx variance(Reals x, Real correction) {
  const Approx centre = average(x);
  for (Real& e : x) e = (e - centre.value) * (e - centre.value);
  const Real y = total(x).value / std::max<Real>(static_cast<Real>(x.size()) - correction, 0);
  // The mean's error adds only its square, since the deviations sum to zero.
  return {y, (sum_depth(x.size()) + 6) * y + 0x1p-22 * centre.error * centre.error};
}

Approx deviation(const Reals& x) {
  const Approx square = variance(x, 1);
  const Real y = std::sqrt(square.value);
  return {y, y == 0 ? 0 : square.error / y};
}

Approx p_norm(Reals x, Real p) {
  for (Real& e : x) e = p == 1 ? std::fabs(e) : p == 2 ? e * e : std::pow(std::fabs(e), p);
  const Real y = std::pow(total(x).value, 1 / p);
  // The last term is for the rounding of 1 / p.
  return {y,
          y == 0 ? 0 : y * ((sum_depth(x.size()) + math_ulps()) / std::fabs(p) + math_ulps() + std::fabs(std::log(y)))};
}

Approx log_sum_exp(Reals x) {
  for (Real& e : x) e = std::exp(e);
  const Real y = std::log(total(x).value);
  return {y, sum_depth(x.size()) + math_ulps() * (std::fabs(y) + 8)};
}

Real place_of_largest(const Reals& x) { return std::max_element(x.begin(), x.end()) - x.begin(); }
Real place_of_least(const Reals& x) { return std::min_element(x.begin(), x.end()) - x.begin(); }
Real largest(const Reals& x) { return *std::max_element(x.begin(), x.end()); }
Real least(const Reals& x) { return *std::min_element(x.begin(), x.end()); }
Real nonzeros(const Reals& x) { return static_cast<Real>(x.size() - std::count(x.begin(), x.end(), 0)); }
Reals magnitudes(Reals x) {
  for (Real& e : x) e = std::fabs(e);
  return x;
}

std::optional<Dim> one_of(const Dims& dims) { return dims.empty() ? std::nullopt : std::optional<Dim>(dims[0]); }

#define RUN(expression) [](const Tensor& x, const Dims& dims, [[maybe_unused]] bool keep) { return expression; }
#define METHOD(name) #name, RUN(x.name(dims, keep))
#define IS(expression) [](const Reals& x) -> Approx { return expression; }

constexpr Domain kNearOne{0.99, 1.01, Domain::Pick::factor};

// clang-format off
const Row kRows[] = {
    {METHOD(sum), Gives::wide, Takes::all, total, whole_sum},
    {METHOD(prod), Gives::wide, Takes::all, product, whole_product, kNearOne},
    {METHOD(mean), Gives::same, Takes::floats, average},
    {"var", RUN(var(x, dims, {.correction = 0, .keepdim = keep})), Gives::same, Takes::floats, IS(variance(x, 0))},
    {"std", RUN(x.std(dims, {.keepdim = keep})), Gives::same, Takes::floats, deviation},
    {METHOD(max), Gives::same, Takes::all, IS(largest(x)), nullptr, {-99, 99}, true},
    {METHOD(min), Gives::same, Takes::all, IS(least(x)), nullptr, {-99, 99}, true},
    {METHOD(amax), Gives::same, Takes::all, IS(largest(x)), nullptr, {-99, 1}, true},
    {METHOD(amin), Gives::same, Takes::all, IS(least(x)), nullptr, {1, 99}, true},
    {"argmax", RUN(argmax(x, one_of(dims), keep)), Gives::index, Takes::all, IS(place_of_largest(x)), nullptr, kTies,
     true, true},
    {"argmin", RUN(argmin(x, one_of(dims), keep)), Gives::index, Takes::all, IS(place_of_least(x)), nullptr, {-99, 99},
     true, true},
    {METHOD(all), Gives::truth, Takes::all, IS(nonzeros(x) == x.size()), nullptr, kTies},
    {METHOD(any), Gives::truth, Takes::all, IS(nonzeros(x) > 0), nullptr, {0, 1, Domain::Pick::whole}},
    {METHOD(logsumexp), Gives::real, Takes::all, IS(log_sum_exp(x))},
    {"norm 2", RUN(norm(x, 2, dims, keep)), Gives::same, Takes::floats, IS(p_norm(x, 2))},
    {"norm 1", RUN(norm(x, 1, dims, keep)), Gives::same, Takes::floats, IS(p_norm(x, 1))},
    {"norm 3.5", RUN(norm(x, 3.5, dims, keep)), Gives::same, Takes::floats, IS(p_norm(x, 3.5))},
    {"norm -1", RUN(norm(x, -1, dims, keep)), Gives::same, Takes::floats, IS(p_norm(x, -1)), nullptr, {0.5, 4}, true},
    {"norm 0", RUN(norm(x, 0, dims, keep)), Gives::same, Takes::floats, IS(nonzeros(x))},
    {"norm inf", RUN(norm(x, kInf, dims, keep)), Gives::same, Takes::floats, IS(largest(magnitudes(x))), nullptr, {},
     true},
    {"norm -inf", RUN(norm(x, -kInf, dims, keep)), Gives::same, Takes::floats, IS(least(magnitudes(x))), nullptr, {},
     true},
};
// clang-format on

DType result_dtype(Gives gives, DType dtype) {
  switch (gives) {
    case Gives::same: return dtype;
    case Gives::wide: return widened(dtype);
    case Gives::real: return floating(dtype);
    case Gives::index: return int64;
    default: return dtype == uint8 ? uint8 : bool_;
  }
}

void check_row(const Row& row, const Shape& shape, const Dims& dims, bool keepdim) {
  if (row.takes_one_dim && dims.size() > 1) return;
  const auto reference = [&](Ref x) {
    const bool is_whole = row.whole_reference != nullptr && !is_floating_point(x[0].dtype);
    return reduce(result_dtype(row.gives, x[0].dtype), x[0], dims, keepdim, [&](const Reals& group) {
      return is_whole ? Approx(row.whole_reference(group)) : row.reference(group);
    });
  };
  // The mean of nothing and the sample deviation of one element are NaN, which has no derivative.
  const bool is_nan =
      count(shape) <= 1 && !row.needs_an_element && std::isnan(row.reference(Reals(count(shape), 1)).value);
  check({.name = std::string(row.name) + " over " + to_string(Shape(dims.begin(), dims.end())),
         .arguments = {{shape, row.domain}},
         .run = [&](In x) { return row.run(x[0], dims, keepdim); },
         .reference = reference,
         .takes = row.takes,
         .smooth = !is_nan});
}

TEST(Reduction, MatchesTheReferenceOverAnyDimensions) {
  for (const Row& row : kRows) {
    bool keepdim = false;
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{1}, Dims{-1}, Dims{2, 0}, Dims{1, 2}, Dims{0, 1, 2}})
      check_row(row, {2, 3, 4}, dims, keepdim = !keepdim);
    check_row(row, {5, 2}, {}, false);
  }
}

TEST(Reduction, MatchesTheReferenceAtSize) {
  for (const Row& row : kRows) {
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{1}, Dims{0, 2}}) check_row(row, {2, 1031, 4}, dims, false);
    check_row(row, {89, 91}, 1, true);
    check_row(row, {601, 503}, seed_of(row.name) % 2, false);
    check_row(row, {300'007}, {}, false);
  }
}

TEST(Reduction, TakesZeroDimensionalAndEmptyTensors) {
  for (const Row& row : kRows) {
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{-1}}) check_row(row, {}, dims, true);
    check_row(row, {0, 3}, 1, false);
    for (const Dims& dims : {Dims{}, Dims{0}}) {
      if (row.needs_an_element) {
        const std::string name(row.name);
        EXPECT_ERROR(ShapeError, row.run(ones({0, 3}), dims, false), name.substr(0, name.find(' ')).c_str());
      } else {
        check_row(row, {0, 3}, dims, false);
      }
    }
  }
}

TEST(Reduction, IntegerSumsAndProductsWrap) {
  for (const Row& row : {kRows[0], kRows[1]})
    for (const DType dtype : {int8, int32, int64, uint32, uint64}) {
      const Values x{dtype, {3}, {highest(dtype), highest(dtype) - 2, 3}};
      expect_filled(row.run(to_tensor(x), {}, false), int64, {}, row.whole_reference(x.data));
    }
}

TEST(Reduction, CountsNonzeroElements) {
  for (const int64_t n : kLengths)
    for (const Dims& dims : {Dims{}, Dims{0, -1}})
      check({"count_nonzero",
             {{{2, n, 4}, kTies}},
             [&](In x) { return count_nonzero(x[0], dims); },
             [&](Ref x) { return reduce(int64, x[0], dims, false, nonzeros); }});
  const Tensor x = tensor({kNaN, -0., 1e-40});
  expect_elements(count_nonzero(x), {2});
  expect(x[0].all() && !x[1].any());
}

TEST(Reduction, TraceSumsTheDiagonal) {
  const auto reference = [](Ref x) {
    const int64_t length = std::min(x[0].shape[0], x[0].shape[1]);
    const Values diagonal = remap(x[0], {length}, [](const Shape& i) { return Shape{i[0], i[0]}; });
    return reduce(widened(x[0].dtype), diagonal, {}, false, total);
  };
  for (const Shape& shape : {Shape{3, 4}, Shape{4, 2}, Shape{0, 2}, Shape{97, 95}})
    check({"trace", {{shape}}, [](In x) { return trace(x[0]); }, reference});
  EXPECT_ERROR(DimensionError, trace(ones({2})), "trace");
}

TEST(Reduction, ConvertsToTheDTypeOptionFirst) {
  const Tensor x = tensor({1.75, 2.75, 100.5});
  expect_filled(sum(x, {}, false, {.dtype = int32}), int32, {}, 103);
  expect_filled(prod(x, {}, false, {.dtype = int8}), int8, {}, -56);
  expect_filled(sum(x, {}, false, {.dtype = bool_}), bool_, {}, 1);
  expect_filled(mean(tensor({1, 2}), {}, false, {.dtype = float64}), float64, {}, 1.5);
  expect_filled(norm(tensor({3., 4.}), 2, {}, false, {.dtype = float64}), float64, {}, 5);
  expect_values(cumsum(x, 0, {.dtype = int16}), {int16, {3}, {1, 3, 103}});
  expect_filled(softmax(tensor({7, 7}), 0, {.dtype = float64}), float64, {2}, 0.5);
}

TEST(Reduction, NaNWinsWhereverItSits) {
  for (const int64_t size : {2, 41, 300'007}) {
    for (const int64_t place : {int64_t{0}, size / 2, size - 1}) {
      const Tensor x = arange(1. * size);
      x.set({place}, kNaN);
      x.set({size - 1}, kNaN);
      for (const Tensor& y : {x.max(), x.min(0), x.amax(), x.norm(kInf), x.logsumexp()}) expect_elements(y, {kNaN});
      for (const Tensor& y : {x.argmax(), x.argmin(0), x.max_with_indices(0).indices})
        expect_elements(y, {1.L * place});
    }
  }
}

TEST(Reduction, InfinitiesAreOrdinaryValues) {
  const Tensor x = tensor({{-kInf, -kInf}, {kInf, 1.}, {-kInf, 1000.}, {kInf, kInf}});
  expect_elements(x.amax(1), {-kInf, kInf, 1000, kInf});
  expect_elements(x.argmax(1), {0, 0, 1, 0});
  expect_elements(x.logsumexp(1), {-kInf, kInf, 1000, kInf});
  expect_elements(x.sum(1), {-kInf, kInf, -kInf, kInf});
}

TEST(Reduction, HalfPrecisionDoesNotStallOrOverflowOnTheWay) {
  for (const DType dtype : {float16, bfloat16}) {
    expect_filled(ones({10'240, 2}, {.dtype = dtype}).sum(0), dtype, {2}, 10'240);
    expect_filled(ones({10'240}, {.dtype = dtype}).cumsum(0)[-1], dtype, {}, 10'240);
    expect_filled(full({300'007}, 48., {.dtype = dtype}).mean(), dtype, {}, 48);
    const Tensor spread = tensor({-512., 512.}, {.dtype = dtype}).repeat({8});
    expect_filled(spread.norm(), dtype, {}, 2048);
    expect_filled(spread.std({}, {.correction = 0}), dtype, {}, 512);
    expect_close(zeros({70'000}, {.dtype = dtype}).logsumexp(), {std::log(70'000.L)});
  }
}

TEST(Reduction, ALongFloat32SumIsAccurateAlongAnyDimension) {
  Rng rng;
  const Values x = draw(rng, float32, {700'001, 3}, {50, 51});
  const Values want = reduce(float32, x, 0, false, total);
  const Tensor t = to_tensor(x);
  expect_values(t.sum(0), want);
  expect_values((t.t() * 1).sum(1), want);
  expect_values(t.sum(), reduce(float32, x, {}, false, total));
}

TEST(Reduction, VarianceSurvivesALargeMean) {
  const Tensor x = tensor({1e6 - 1, 1e6, 1e6 + 1});
  expect_elements(x.var(), {1});
  expect_close(x.var({}, {.correction = 2.5}), {4});
  expect_elements(x.var({}, {.correction = 4}), {kInf});
}

Tensor gradient_of(Tensor (*f)(const Tensor&), const NestedList& values) {
  const Tensor x = tensor(values, {.requires_grad = true});
  f(x).backward();
  return x.grad();
}

#define OF(expression) [](const Tensor& x) { return expression; }

TEST(Reduction, TiesShareTheGradientUnlessAnIndexIsChosen) {
  expect_elements(gradient_of(OF(x.amax(0)), {3., 1., 3.}), {0.5, 0, 0.5});
  expect_elements(gradient_of(OF(x.max()), {3., 1., 3.}), {0.5, 0, 0.5});
  expect_elements(gradient_of(OF(x.max(0)), {3., 1., 3.}), {1, 0, 0});
  expect_elements(gradient_of(OF(x.min_with_indices(0).values), {2., 1., 1.}), {0, 1, 0});
  expect_elements(gradient_of(OF(x.max()), {3., kNaN}), {0, 1});
}

TEST(Reduction, NormsAndDeviationsHaveZeroGradientAtZero) {
  expect_elements(gradient_of(OF(x.norm()), {0., 0.}), {0, 0});
  expect_elements(gradient_of(OF(x.norm(3)), {0., 0.}), {0, 0});
  expect_elements(gradient_of(OF(x.norm(1)), {0., -2.}), {0, -1});
  expect_close(gradient_of(OF(x.norm(0.5)), {0., 4.}), {0, 1});
  expect_elements(gradient_of(OF(x.std()), {2., 2.}), {0, 0});
}

TEST(Reduction, ProductsHaveDerivativesAtZeros) {
  const Values x{float64, {5, 4}, {2, 0, -3, 1.5, 0, 4, 0, 2, 0, 0, 0, 3, 1, 2, 3, 0, 0.5, 2, -1, 3}};
  EXPECT_EQ(gradient_difference([](In in) { return in[0].prod(1); }, {x}), "");
  EXPECT_EQ(gradient_difference([](In in) { return in[0](0).prod(); }, {x}), "");
  for (const int dim : {0, 1}) EXPECT_EQ(gradient_difference([&](In in) { return in[0].cumprod(dim); }, {x}), "");
}

TEST(Reduction, RefusesBadDimensions) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(DimensionError, x.sum(2), "sum", "2");
  EXPECT_ERROR(DimensionError, x.mean(-3), "mean", "-3");
  EXPECT_ERROR(DimensionError, x.amax({1, -1}), "amax", "twice");
  EXPECT_ERROR(DimensionError, x.argmin(5), "argmin", "5");
  EXPECT_ERROR(DimensionError, x.std(5), "std", "5");
  EXPECT_ERROR(DimensionError, x.logsumexp(5), "logsumexp", "5");
  EXPECT_ERROR(TypeError, arange(3).mean(), "mean", "int64");
}

}  // namespace
}  // namespace plait::test
