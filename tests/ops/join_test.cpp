#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

Values joined(Ref parts, std::size_t dim) {
  Shape shape = parts[0].shape;
  shape[dim] = 0;
  for (const Values& part : parts) shape[dim] += part.shape[dim];
  return tabulate(parts[0].dtype, shape, [&](Shape place) {
    auto part = parts.begin();
    for (; place[dim] >= part->shape[dim]; ++part) place[dim] -= part->shape[dim];
    return part->at(place);
  });
}

Values stacked(std::vector<Values> parts, std::size_t dim) {
  for (Values& part : parts) part.shape.insert_at(dim, 1);
  return joined(parts, dim);
}

TEST(Join, MatchesTheReference) {
  for (const int64_t n : kLengths) {
    const Argument block{{2, n, 4}};
    check({"cat first", {block, {{1, n, 4}}}, [](In x) { return cat(x); }, [](Ref x) { return joined(x, 0); }});
    check({"cat last",
           {{{2, n, 1}}, {{2, n, 0}}, block},
           [](In x) { return cat(x, -1); },
           [](Ref x) { return joined(x, 2); }});
    check({"stack", {block, block}, [](In x) { return stack(x, -2); }, [](Ref x) { return stacked(x, 2); }});
  }
  check({"cat one", {{{2, 3}}}, [](In x) { return cat(x, 1); }, [](Ref x) { return x[0]; }});
  check({"cat twice", {{{2}}}, [](In x) { return cat({x[0], x[0]}); }, [](Ref x) { return joined({x[0], x[0]}, 0); }});
  check({"stack", {{{}}, {{}}, {{}}}, [](In x) { return stack(x); }, [](Ref x) { return stacked(x, 0); }});
  check({"hstack", {{{2}}, {{3}}}, hstack, [](Ref x) { return joined(x, 0); }});
  check({"hstack", {{{}}, {{}}}, hstack, [](Ref x) { return stacked(x, 0); }});
  check({"hstack", {{{2, 1}}, {{2, 3}}}, hstack, [](Ref x) { return joined(x, 1); }});
  check({"vstack", {{{3}}, {{2, 3}}}, vstack, [](Ref x) { return joined({reshaped(x[0], {1, 3}), x[1]}, 0); }});
  check({"vstack", {{{}}, {{}}}, vstack, [](Ref x) { return reshaped(stacked(x, 0), {2, 1}); }});
}

TEST(Join, PromotesItsParts) {
  const Tensor half = tensor({0.5}, {.dtype = float16, .requires_grad = true});
  const Tensor y = cat({tensor({true}), half, tensor({3.}, {.dtype = float64})});
  expect_values(y, {float64, {3}, {1, 0.5, 3}});
  y.backward();
  expect_filled(half.grad(), float16, {1}, 1);
}

TEST(Join, CatSkipsAnEmptyVector) { expect_filled(cat({zeros({0}), ones({2, 3})}, 1), float32, {2, 3}, 1); }

TEST(Join, RefusesPartsThatDoNotFit) {
  EXPECT_ERROR(ValueError, cat({}), "cat");
  EXPECT_ERROR(ValueError, stack({}), "stack");
  EXPECT_ERROR(ValueError, hstack({}), "hstack");
  EXPECT_ERROR(ShapeError, cat({ones({2, 3}), ones({2, 1})}), "cat", "[2, 3]", "[2, 1]");
  EXPECT_ERROR(ShapeError, stack({ones({2}), ones({1})}), "stack", "[2]", "[1]");
  EXPECT_ERROR(DimensionError, cat({tensor(1), tensor(2)}), "cat");
  EXPECT_ERROR(DimensionError, cat({ones({2})}, 1), "cat", "1");
  EXPECT_ERROR(DimensionError, stack({ones({2})}, 2), "stack", "2");
}

}  // namespace
}  // namespace plait::test
