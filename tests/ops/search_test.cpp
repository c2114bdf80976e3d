// Finding, grouping and counting values.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

bool is_below(Real a, Real b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

/// Needs no order: a value's place is the number of elements before it.
Values counted_places(const Values& sequence, const Values& values, bool right, DType dtype) {
  const int64_t length = sequence.shape.back();
  Values places{dtype, values.shape};
  for (std::size_t i = 0; i < values.data.size(); ++i) {
    const auto row = sequence.data.begin() + (sequence.rank() == 1 ? 0 : i / values.shape.back() * length);
    const Real value = values.data[i];
    places.push(
        std::count_if(row, row + length, [&](Real e) { return right ? !is_below(value, e) : is_below(e, value); }));
  }
  return places;
}

TEST(Searchsorted, CountsTheElementsBeforeEachValue) {
  const auto check_search = [](const Argument& sequence, const Argument& values) {
    check({"searchsorted",
           {sequence, values},
           [](In x) { return searchsorted(x[0].sort().values, x[1]); },
           [](Ref x) { return counted_places(x[0], x[1], false, int64); }});
    check({"searchsorted right",
           {sequence, values},
           [](In x) { return searchsorted(x[0], x[1], x[0].argsort(), {.out_int32 = true, .side = "right"}); },
           [](Ref x) { return counted_places(x[0], x[1], true, int32); }});
  };
  for (const int64_t length : {0, 1, 2, 7, 8}) check_search({{length}, kTies}, {{2, 5}, kTies});
  check_search({{5}, kTies}, {{}, kTies});
  check_search({{5}, kTies}, {{0}, kTies});
  check_search({{2, 3, 6}, kTies}, {{2, 3, 4}, kTies});
  check_search({{2 * kEdgeCount}, kEdges}, {{kEdgeCount}, kEdges});
  check_search({{301}}, {{9001}});
  check({"bucketize",
         {{{3, 4}, kTies}, {{5}, kTies}},
         [](In x) { return bucketize(x[0], x[1].sort().values, {.right = true}); },
         [](Ref x) { return counted_places(x[1], x[0], true, int64); }});
}

TEST(Searchsorted, PromotesAsAComparisonDoes) {
  if (!is_sampled("searchsorted of numbers")) GTEST_SKIP();
  const Tensor small = tensor({1, 2, 3}, {.dtype = int8});
  expect_values(searchsorted(small, 1.5), {int64, {}, {1}});
  expect_elements(searchsorted(small, 300), {3});
  expect_elements(bucketize(kNaN, small), {3});
  expect_elements(searchsorted(small, tensor({2.5, -300.})), {2, 0});
  expect_elements(searchsorted(tensor({0.1, 0.2}), 0.1, {.right = true}), {1});
  expect_elements(searchsorted(tensor({INT64_MAX - 1, INT64_MAX}), INT64_MAX), {1});
}

TEST(Searchsorted, RefusesArgumentsThatDoNotFit) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(ShapeError, searchsorted(x, x.t()), "searchsorted", "[2, 3]", "[3, 2]");
  EXPECT_ERROR(ShapeError, searchsorted(x, 1), "searchsorted");
  EXPECT_ERROR(DimensionError, searchsorted(tensor(1), 1), "searchsorted");
  EXPECT_ERROR(ShapeError, searchsorted(x, x, tensor({0})), "searchsorted", "sorter");
  EXPECT_ERROR(IndexError, searchsorted(x[0], 1, tensor({0, 1, 3})), "searchsorted", "3");
  EXPECT_ERROR(ValueError, searchsorted(x, x, {.side = "up"}), "searchsorted", "up");
  EXPECT_ERROR(ValueError, searchsorted(x, x, {.right = true, .side = "left"}), "searchsorted");
  EXPECT_ERROR(DimensionError, bucketize(x, x), "bucketize", "[2, 3]");
}

enum class Part : std::uint8_t { values, indices, inverse, counts };

Values unique_part(const Values& whole, std::optional<int64_t> dim, Part part) {
  const Values x = dim ? whole : reshaped(whole, {count(whole.shape)});
  const int64_t d = dim.value_or(0);
  std::vector<Reals> slices(x.shape[d]);
  for_each_place(x.shape, [&](const Shape& place) { slices[place[d]].push_back(x.at(place)); });
  std::vector<int64_t> order;
  while (order.size() < slices.size()) order.push_back(std::ssize(order));
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::lexicographical_compare(slices[a].begin(), slices[a].end(), slices[b].begin(), slices[b].end(),
                                        is_below);
  });
  Reals firsts;
  Reals counts;
  Reals inverse(slices.size());
  for (const int64_t i : order) {
    if (firsts.empty() || slices[bits(firsts.back())] != slices[i]) {
      firsts.push_back(i);
      counts.push_back(0);
    }
    ++counts.back();
    inverse[i] = firsts.size() - 1;
  }
  if (part == Part::inverse) return {int64, dim ? Shape{x.shape[d]} : whole.shape, inverse};
  if (part != Part::values) return {int64, {std::ssize(firsts)}, part == Part::counts ? counts : firsts};
  Shape shape = x.shape;
  shape[d] = std::ssize(firsts);
  return remap(x, shape, [&](Shape place) {
    place[d] = static_cast<int64_t>(firsts[place[d]]);
    return place;
  });
}

void check_unique(const Argument& argument, std::optional<int64_t> dim = {}) {
  const UniqueOptions options = dim ? UniqueOptions{*dim} : UniqueOptions{};
  for (const Part part : {Part::values, Part::indices, Part::inverse, Part::counts}) {
    const auto run = [&](In x) {
      if (part == Part::values) return x[0].unique(options);
      const auto [values, indices, inverse, counts] = unique_all(x[0], options);
      return part == Part::indices ? indices : part == Part::inverse ? inverse : counts;
    };
    check({.name = "unique " + std::to_string(static_cast<int>(part)) + " along " + std::to_string(dim.value_or(-1)),
           .arguments = {argument},
           .run = run,
           .reference = [&](Ref x) { return unique_part(x[0], dim, part); },
           .smooth = argument.domain.pick == Domain::Pick::any});
  }
}

TEST(Unique, GroupsEqualElements) {
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 4}, Shape{9001}}) check_unique({shape, kTies});
  check_unique({{2, 3}});
  check_unique({{2 * kEdgeCount}, kEdges});
  EXPECT_ERROR(DimensionError, unique(tensor(1), {.dim = 0}), "unique");
  EXPECT_ERROR(DimensionError, unique(zeros({2}), {.dim = 1}), "unique");
}

TEST(Unique, GroupsEqualSlices) {
  constexpr Domain kBits{0, 1, Domain::Pick::whole};
  for (const Shape& shape : {Shape{0, 2}, Shape{2, 0}, Shape{5, 1}, Shape{20, 3}, Shape{1500, 7}})
    check_unique({shape, kBits}, 0);
  check_unique({{2, 30, 2}, kBits}, 1);
  check_unique({{3, 4}}, 1);
}

TEST(Bincount, CountsOrAddsWeights) {
  for (const int64_t n : {0, 1, 12, 9001}) {
    for (const int64_t minlength : {0, 9}) {
      const auto reference = [&](Ref x) {
        const bool is_weighted = x.size() > 1;
        Values y{!is_weighted ? int64 : x[1].dtype == float32 ? float32 : float64, {}, Reals(minlength)};
        for (int64_t i = 0; i < n; ++i) {
          y.data.resize(std::max<std::size_t>(y.data.size(), bits(x[0].data[i]) + 1));
          y.data[bits(x[0].data[i])] += is_weighted ? x[1].data[i] : 1;
        }
        y.shape = {std::ssize(y.data)};
        return y;
      };
      const std::string name = "bincount " + std::to_string(minlength);
      check({name, {{{n}, {0, 5}}}, [&](In x) { return x[0].bincount({minlength}); }, reference, {}, Takes::integers});
      check({name, {places({n}, 6), {{n}, kTies}}, [&](In x) { return bincount(x[0], x[1], {minlength}); }, reference});
    }
  }
  EXPECT_ERROR(ValueError, bincount(tensor({1, -2})), "bincount", "-2");
  EXPECT_ERROR(ValueError, bincount(tensor({INT64_MAX})), "bincount");
  EXPECT_ERROR(ValueError, bincount(tensor({1}), {.minlength = -1}), "bincount", "minlength");
  EXPECT_ERROR(DimensionError, bincount(tensor(1)), "bincount");
  EXPECT_ERROR(ShapeError, bincount(tensor({1}), ones({2})), "bincount", "[2]");
}

TEST(Histc, CountsEachBin) {
  // Whole numbers and bins of width 2 leave nothing to rounding.
  const auto reference = [](Ref x) {
    Values y{x[0].dtype, {3}, Reals(3)};
    for (const Real e : x[0].data)
      if (e >= -2 && e <= 4) ++y.data[e < 0 ? 0 : e < 2 ? 1 : 2];
    return y;
  };
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{5, 8}, Shape{9001}})
    check({.name = "histc",
           .arguments = {{shape, {-6, 6, Domain::Pick::whole}}},
           .run = [](In x) { return x[0].histc(3, -2, 4); },
           .reference = reference,
           .takes = Takes::floats,
           .smooth = false});
}

TEST(Histc, FindsARangeForAnyFiniteData) {
  expect_elements(histc(tensor({1., 2., 5.}), 4), {1, 1, 0, 1});
  expect_elements(histc(tensor({1., 2., 5.}), 4, 2, 2), {1, 1, 0, 1});
  expect_elements(histc(tensor({1., kNaN, kInf}), 4, 0, 2), {0, 0, 1, 0});
  for (const double only : {1., 0x1p100}) expect_elements(histc(tensor({only, only}), 4), {0, 0, 2, 0});
  expect_elements(histc(tensor({-3e38, -1e38, 1e38, 3e38}), 4), {1, 1, 1, 1});
  expect_elements(histc(zeros({0}), 2), {0, 0});
  EXPECT_ERROR(ValueError, histc(tensor({1., kNaN})), "histc", "finite");
  EXPECT_ERROR(ValueError, histc(ones({1}), 4, 0, 1e300), "histc", "float32");
  EXPECT_ERROR(ValueError, histc(ones({1}), 4, 2, 1), "histc", "exceeds");
  EXPECT_ERROR(ValueError, histc(ones({1}), 0), "histc", "0 bins");
}

}  // namespace
}  // namespace plait::test
