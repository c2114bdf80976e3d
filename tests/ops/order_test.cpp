// Operations on whole lines of a tensor: sorts, order statistics, scans and softmax.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using Line = std::vector<Approx>;

enum class Gives : std::uint8_t { same, wide, index };

struct Row {
  const char* name;
  Tensor (*run)(const Tensor&, int64_t dim);
  Line (*reference)(const Reals&, bool is_floating);
  Gives gives;
  Takes takes = Takes::all;
  Domain domain = {};
  /// Of a line of the result, if not that of the input.
  int64_t length = -1;
};

Line places_of(const Reals& x, bool descending) {
  const std::vector<int64_t> order = sorted_places(x, descending);
  return {order.begin(), order.end()};
}

Line sorted(const Reals& x, bool descending) {
  Line result;
  for (const int64_t place : sorted_places(x, descending)) result.emplace_back(x[place]);
  return result;
}

Line running_sum(const Reals& x, bool is_floating) {
  Line result;
  uint64_t whole = 0;
  Real sum = 0;
  Real partial_sums = 0;
  Real magnitude = 0;
  for (const Real e : x) {
    whole += is_floating ? 0 : bits(e);
    sum += e;
    // Adding in turn rounds each partial sum; adding in blocks, as a GPU does, errs as a reduction.
    partial_sums += std::fabs(sum);
    magnitude += std::fabs(e);
    result.push_back(is_floating ? Approx(sum, partial_sums + (on_gpu() ? sum_depth(x.size()) * magnitude : 0))
                                 : Approx(whole));
  }
  return result;
}

Line running_product(const Reals& x, bool is_floating) {
  Line result;
  uint64_t whole = 1;
  Real product = 1;
  for (const Real e : x) {
    whole *= is_floating ? 1 : bits(e);
    product *= e;
    result.push_back(is_floating ? Approx(product, static_cast<Real>(result.size()) * std::fabs(product))
                                 : Approx(whole));
  }
  return result;
}

Line probabilities(const Reals& x, bool as_logarithm) {
  Real sum = 0;
  for (const Real e : x) sum += std::exp(e);
  const Real log_sum = std::log(sum);
  // Shifting by the largest element rounds by up to the width of the domain, which is 8.
  const Real error = 8 + sum_depth(x.size()) + 2 * math_ulps();
  Line result;
  for (const Real e : x) {
    const Real y = as_logarithm ? e - log_sum : std::exp(e) / sum;
    result.emplace_back(y, as_logarithm ? error + math_ulps() * std::fabs(y) : error * y);
  }
  return result;
}

Line middle(const Line& line) { return {line[(line.size() - 1) / 2]}; }

#define RUN(expression) [](const Tensor& x, int64_t dim) { return expression; }
#define IS(expression) [](const Reals& x, bool) -> Line { return expression; }

constexpr Domain kWide{-99, 99};

const Row kRows[] = {
    {"sort", RUN(sort(x, dim).values), IS(sorted(x, false)), Gives::same, Takes::all, kWide},
    {"sort down", RUN(x.sort(dim, true).values), IS(sorted(x, true)), Gives::same, Takes::all, kWide},
    {"sort indices", RUN(sort(x, dim).indices), IS(places_of(x, false)), Gives::index, Takes::all, kTies},
    {"argsort down", RUN(argsort(x, dim, true)), IS(places_of(x, true)), Gives::index, Takes::all, kTies},
    {"cumsum", RUN(cumsum(x, dim)), running_sum, Gives::wide},
    {"cumprod", RUN(cumprod(x, dim)), running_product, Gives::wide, Takes::all, {0.99, 1.01, Domain::Pick::factor}},
    {"softmax", RUN(softmax(x, dim)), IS(probabilities(x, false)), Gives::same, Takes::floats},
    {"log_softmax", RUN(log_softmax(x, dim)), IS(probabilities(x, true)), Gives::same, Takes::floats},
    {"topk", RUN(topk(x, 1, dim).values), IS(sorted(x, true)), Gives::same, Takes::all, kWide, 1},
    {"topk least", RUN(x.topk(1, dim, false).indices), IS(places_of(x, false)), Gives::index, Takes::all, kTies, 1},
    {"max_with_indices", RUN(x.max_with_indices(dim, true).values), IS(sorted(x, true)), Gives::same, Takes::all, kWide,
     1},
    {"min_with_indices", RUN(x.min_with_indices(dim, true).indices), IS(places_of(x, false)), Gives::index, Takes::all,
     kTies, 1},
    {"median", RUN(median(x, dim, true).values), IS(middle(sorted(x, false))), Gives::same, Takes::numbers, kWide, 1},
    {"median indices", RUN(x.median(dim, true).indices), IS(middle(places_of(x, false))), Gives::index, Takes::numbers,
     kTies, 1},
};

void check_row(const Row& row, const Argument& argument, int64_t dim) {
  const auto reference = [&](Ref in) {
    const Values& x = in[0];
    const DType dtype = row.gives == Gives::index ? int64 : row.gives == Gives::wide ? widened(x.dtype) : x.dtype;
    const int64_t length = row.length >= 0 || x.rank() == 0 ? row.length : x.shape[(dim + x.rank()) % x.rank()];
    return map_lines(dtype, x, dim, length,
                     [&](const Reals& line) { return row.reference(line, is_floating_point(x.dtype)); });
  };
  check({.name = std::string(row.name) + " along " + std::to_string(dim),
         .arguments = {argument},
         .run = [&](In x) { return row.run(x[0], dim); },
         .reference = reference,
         .takes = row.takes,
         .smooth = argument.domain.pick != kEdges.pick});
}

TEST(Order, MatchesTheReference) {
  for (const Row& row : kRows) {
    for (const int64_t dim : {0, 1, -1}) check_row(row, {{2, 3, 4}, row.domain}, dim);
    for (const int64_t dim : {0, -1}) check_row(row, {{}, row.domain}, dim);
    check_row(row, {{3, 1}, row.domain}, 1);
    check_row(row, {{0, 3}, row.domain}, 1);
    if (row.length < 0) check_row(row, {{0, 3}, row.domain}, 0);
  }
}

TEST(Order, MatchesTheReferenceAtSize) {
  for (const Row& row : kRows) {
    check_row(row, {{89, 91}, row.domain}, 0);
    for (const int64_t dim : {1, 2}) check_row(row, {{2, 1031, 4}, row.domain}, dim);
    check_row(row, {{9001}, row.domain}, 0);
    check_row(row, {{601, 503}, row.domain}, seed_of(row.name) % 2);
  }
}

TEST(Order, SortsEdgeValuesWithNaNAsTheLargest) {
  for (int row = 0; row < 4; ++row)
    for (const int64_t size : {2 * kEdgeCount, int64_t{9001}}) check_row(kRows[row], {{size}, kEdges}, 0);
}

TEST(Order, TopkGivesTheExtremesInOrder) {
  const Tensor x = tensor({{1., kNaN, 5., 5., -kInf}, {4., 3., 2., 1., 0.}});
  const auto [values, indices] = topk(x, 3);
  expect_values(values, {float32, {2, 3}, {kNaN, 5, 5, 4, 3, 2}});
  expect_elements(indices, {1, 2, 3, 0, 1, 2});
  expect_elements(topk(x, 2, 1, false).values, {-kInf, 1, 0, 1});
  expect_filled(topk(x, 0).indices, int64, {2, 0}, 0);
  EXPECT_ERROR(ValueError, topk(x, 6), "topk", "6", "5");
  EXPECT_ERROR(ValueError, topk(x, -1), "topk", "-1");
}

TEST(Order, MedianIsTheLowerMiddleOrNaN) {
  const auto reference = [](Ref x) {
    return reduce(x[0].dtype, x[0], {}, false, [](const Reals& all) { return middle(sorted(all, false))[0]; });
  };
  for (const Shape& shape : {Shape{}, Shape{2, 3}, Shape{5}, Shape{95, 97}})
    check({.name = "median",
           .arguments = {{shape, kWide}},
           .run = [](In x) { return median(x[0]); },
           .reference = reference,
           .takes = Takes::numbers});
  const Tensor x = tensor({{1., kNaN, 0., kNaN, 2.}, {5., 1., 4., 2., 3.}});
  expect_elements(median(x), {kNaN});
  expect_values(median(x, 1).values, {float32, {2}, {kNaN, 3}});
  expect_elements(median(x, 1).indices, {1, 4});
  expect_elements(median(zeros({0})), {kNaN});
  EXPECT_ERROR(ShapeError, median(zeros({0, 2}), 0), "median");
}

Approx quantile_of(const Reals& x, double q, std::string_view interpolation) {
  const Line line = sorted(x, false);
  // In float64, as in NumPy, so that 0.7 of 3000 is a whole place.
  const double rank = q * static_cast<double>(x.size() - 1);
  const Real low = line[static_cast<int64_t>(std::floor(rank))].value;
  const Real high = line[static_cast<int64_t>(std::ceil(rank))].value;
  if (interpolation == "lower") return low;
  if (interpolation == "higher") return high;
  if (interpolation == "nearest") return line[static_cast<int64_t>(std::rint(rank))];
  const Real weight = interpolation == "midpoint" ? 0.5 : rank - std::floor(rank);
  return {low + weight * (high - low), 4 * (std::fabs(low) + std::fabs(high))};
}

TEST(Order, QuantileMatchesTheReference) {
  const auto check_quantile = [](const char* method, double q, const Shape& shape, std::optional<Dim> dim, bool keep) {
    const auto reference = [&](Ref x) {
      return reduce(x[0].dtype, x[0], dim ? Dims{*dim} : Dims{}, keep,
                    [&](const Reals& line) { return quantile_of(line, q, method); });
    };
    check({
        .name = "quantile " + std::to_string(q) + " " + method,
        .arguments = {{shape}},
        .run = [&](In x) { return quantile(x[0], q, dim, keep, {.interpolation = method}); },
        .reference = reference,
        .takes = Takes::floats,
    });
  };
  for (const char* method : {"linear", "lower", "higher", "midpoint", "nearest"}) {
    for (const double q : {0., 0.3, 0.5, 1.}) check_quantile(method, q, {2, 6}, 1, false);
    check_quantile(method, 0.7, {3, 2}, {}, true);
    check_quantile(method, 0.7, {}, {}, false);
    check_quantile(method, 0.7, {3001, 3}, 0, true);
  }
}

TEST(Order, QuantileTakesSeveralLevels) {
  const Tensor x = tensor({{4., 0., 8.}, {1., kNaN, 2.}});
  expect_values(quantile(x, tensor({0.25, 1., 0.5}), 1), {float32, {3, 2}, {2, kNaN, 8, kNaN, 4, kNaN}});
  expect_values(quantile(x[0], tensor({0.75}), 0, true), {float32, {1, 1}, {6}});
  expect_values(quantile(x[0], tensor(0.75)), {float32, {}, {6}});
  for (const char* method : {"lower", "higher"})
    expect_elements(quantile(arange(11.), tensor({0.3, 0.7}), 0, false, {.interpolation = method}), {3, 7});
  const std::vector<Values> inputs = {{float64, {4}, {3, -1, 7, 2}}, {float64, {2}, {0.2, 0.9}}};
  EXPECT_EQ(gradient_difference([](In in) { return quantile(in[0], in[1]); }, inputs), "");
  EXPECT_ERROR(ValueError, quantile(x, 1.5), "quantile", "1.5");
  EXPECT_ERROR(ValueError, quantile(x, tensor({0.5, kNaN})), "quantile");
  EXPECT_ERROR(ValueError, quantile(x, 0.5, 0, false, {.interpolation = "cubic"}), "quantile", "cubic");
  EXPECT_ERROR(DimensionError, quantile(x, zeros({1, 1})), "quantile");
  EXPECT_ERROR(ShapeError, quantile(zeros({0}), 0.5), "quantile");
}

TEST(Order, SoftmaxHoldsForLargeAndMaskedScores) {
  for (const int64_t copies : {1, 2000}) {
    const Tensor x = tensor({{-kInf, -kInf, -kInf}, {800., -kInf, 800.}, {0., -200., -kInf}}).repeat({copies, 1, 1});
    expect_close(softmax(x)[-1], {kNaN, kNaN, kNaN, 0.5, 0, 0.5, 1, 0, 0});
    const Real half = -std::log(2.L);
    expect_close(log_softmax(x)[-1], {kNaN, kNaN, kNaN, half, -kInf, half, 0, -200, -kInf});
  }
  const Tensor x = tensor({1., -kInf, 1.}, {.requires_grad = true});
  softmax(x)[0].backward();
  expect_close(x.grad(), {0.25, 0, -0.25});
}

TEST(Order, CumprodGradientSurvivesProductsThatOverflow) {
  if (!is_sampled("cumprod overflow")) GTEST_SKIP();
  for (const DType dtype : {float32, float64}) {
    const double huge = finfo(dtype).max / 2;
    const Tensor x = cat({tensor({2., 3.}, {dtype}), full({40}, huge, {dtype})}).requires_grad_();
    Reals want(42);
    want[0] = 3;
    want[1] = 2;
    expect_elements(autograd::grad({x.cumprod(0)[1]}, {x})[0], want);
  }
  // No running product overflows, but that of the last two factors does.
  const Tensor x = tensor({0x1p-40, 0x1p-40, 0x1p-40, 0x1p80, 0x1p80}, {.requires_grad = true});
  expect_elements(autograd::grad({x.cumprod(0)[-1]}, {x})[0], {0x1p80, 0x1p80, 0x1p80, 0x1p-40, 0x1p-40});
  // And here the first products underflow as well.
  const Tensor y = tensor({0x1p-100, 0x1p-100, 0x1p100, 0x1p100}, {.requires_grad = true});
  expect_elements(autograd::grad({y.cumprod(0)[-1]}, {y})[0], {0x1p100, 0x1p100, 0x1p-100, 0x1p-100});
}

Line differences(Reals x, int64_t n, bool is_bool) {
  for (int64_t round = 0; round < n && !x.empty(); ++round) {
    for (std::size_t i = 0; i + 1 < x.size(); ++i) x[i] = is_bool ? x[i + 1] != x[i] : x[i + 1] - x[i];
    x.pop_back();
  }
  return {x.begin(), x.end()};
}

TEST(Order, DiffSubtractsNeighbours) {
  const auto check_diff = [](const Shape& shape, int64_t n, int64_t dim) {
    const auto reference = [&](Ref x) {
      return map_lines(x[0].dtype, x[0], dim, std::max<int64_t>(shape[dim] - n, 0),
                       [&](const Reals& line) { return differences(line, n, x[0].dtype == bool_); });
    };
    check({"diff " + std::to_string(n), {{shape, kTies}}, [&](In x) { return x[0].diff(n, dim); }, reference});
  };
  for (const int64_t n : {0, 1, 3, 4, 1 << 30}) check_diff({4, 3}, n, 0);
  check_diff({2, 0}, 1, 1);
  check_diff({95, 97}, 2, 1);
  const Tensor x = tensor({1, 2, 4});
  expect_values(diff(x, 1, 0, tensor({0.5, 0.}), 9), {float32, {5}, {-0.5, 1, 1, 2, 5}});
  expect_values(diff(x, 0, 0, 7), {int64, {3}, {1, 2, 4}});
  EXPECT_ERROR(ValueError, diff(x, -1), "diff", "-1");
  EXPECT_ERROR(DimensionError, diff(x[0]), "diff");
  EXPECT_ERROR(DimensionError, diff(x, 1, 0, x[0]), "diff");
  EXPECT_ERROR(ShapeError, diff(zeros({2, 3}), 1, 1, {}, zeros({3, 1})), "diff", "[3, 1]");
}

TEST(Order, RefusesBadDimensions) {
  for (const Row& row : kRows) {
    const std::string name(row.name);
    EXPECT_ERROR(DimensionError, row.run(ones({2, 3}), 2), name.substr(0, name.find(' ')).c_str(), "2");
  }
}

}  // namespace
}  // namespace plait::test
