#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

Values multiplied(Values a, Values b) {
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  if (is_row) a.shape.insert_at(0, 1);
  if (is_column) b.shape.push_back(1);
  const int64_t inner = a.shape.back();
  const int64_t columns = b.shape.back();
  Shape shape = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const std::size_t row_dim = shape.size();
  shape.push_back(a.shape[a.rank() - 2]);
  shape.push_back(columns);

  Values result = tabulate(a.dtype, shape, [&](const Shape& place) {
    Shape left = place;
    Shape right = place;
    left.back() = right[row_dim] = 0;
    const int64_t row = a.position(left);
    const int64_t column = b.position(right);
    uint64_t whole = 0;
    Real sum = 0;
    Real magnitude = 0;
    for (int64_t k = 0; k < inner; ++k) {
      const Real p = a.data[row + k];
      const Real q = b.data[column + k * columns];
      if (!is_floating_point(a.dtype)) whole += bits(p) * bits(q);
      sum += p * q;
      magnitude += std::fabs(p * q);
    }
    // The terms have random signs, so their roundings add up as a random walk does.
    return is_floating_point(a.dtype) ? Approx(sum, (2 + std::sqrt(inner)) * magnitude) : Approx(whole);
  });
  if (is_column) result.shape.pop_back();
  if (is_row) result.shape.erase_at(row_dim);
  return result;
}

void check_product(const char* name, Tensor (*function)(const Tensor&, const Tensor&), const Shape& a, const Shape& b) {
  check({.name = name,
         .arguments = {{a, {-20, 20}}, {b, {-3, 3}}},
         .run = [&](In x) { return function(x[0], x[1]); },
         .reference = [](Ref x) { return multiplied(x[0], x[1]); },
         .takes = Takes::numbers});
}

using Shapes = std::initializer_list<std::pair<Shape, Shape>>;

TEST(Product, MatmulTakesVectorsMatricesAndBroadcastBatches) {
  for (const auto& [a, b] : Shapes{{{3}, {3}},
                                   {{3}, {3, 2}},
                                   {{2, 3}, {3}},
                                   {{2, 3}, {3, 4}},
                                   {{1, 1}, {1, 1}},
                                   {{3, 1}, {1, 2}},
                                   {{2, 2, 3}, {3, 2}},
                                   {{2, 3}, {2, 3, 2}},
                                   {{3}, {2, 3, 2}},
                                   {{4, 5}, {2, 1, 5, 1}},
                                   {{8, 8}, {2, 8, 2}},
                                   {{2, 2, 3}, {3}},
                                   {{2, 2, 3}, {2, 3, 1}},
                                   {{2, 1, 2, 3}, {3, 3, 2}},
                                   {{1, 2, 3}, {2, 3, 2}}})
    check_product("matmul", matmul, a, b);
}

TEST(Product, AnEmptyInnerDimensionGivesZeros) {
  for (const auto& [a, b] : Shapes{{{0}, {0}},
                                   {{3, 0}, {0, 2}},
                                   {{2, 3, 0}, {0, 2}},
                                   {{2, 3, 0}, {2, 0, 2}},
                                   {{0, 3}, {3, 2}},
                                   {{4, 4}, {0, 4, 1}},
                                   {{4, 4}, {2, 4, 0}},
                                   {{2, 3}, {3, 0}},
                                   {{0, 2, 3}, {1, 3, 2}}})
    check_product("matmul", matmul, a, b);
}

TEST(Product, MatmulMatchesTheReferenceAtSize) {
  for (const auto& [a, b] : Shapes{{{67, 131}, {131, 45}},
                                   {{9001}, {9001}},
                                   {{3, 2999}, {2999, 2}},
                                   {{97, 95}, {95}},
                                   {{95}, {95, 97}},
                                   {{700, 3, 4}, {700, 4, 2}},
                                   {{17, 12}, {2, 5, 12, 3}},
                                   {{37, 36}, {2, 36, 9}},
                                   {{5, 33, 65}, {65, 17}},
                                   {{601, 503}, {503, 19}},
                                   {{571, 9}, {9, 530}}})
    check_product("matmul", matmul, a, b);
}

TEST(Product, TheFixedRankFormsAreMatmul) {
  check_product("mm", mm, {2, 3}, {3, 4});
  check_product("bmm", bmm, {2, 2, 3}, {2, 3, 2});
  check_product("mv", mv, {2, 3}, {3});
}

TEST(Product, DotTakesAnyTwoEqualShapes) {
  const auto reference = [](Ref x) {
    const Shape flat{count(x[0].shape)};
    return multiplied(reshaped(x[0], flat), reshaped(x[1], flat));
  };
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 3}, Shape{95, 97}, Shape{300'007}})
    check({"dot", {{shape, {-20, 20}}, {shape}}, [](In x) { return dot(x[0], x[1]); }, reference, {}, Takes::numbers});
}

TEST(Product, HalfPrecisionAccumulatesInFloat32) {
  const Tensor a = tensor({300., -300., 1.}, {.dtype = float16});
  const Tensor b = tensor({300., 300., 7.}, {.dtype = float16});
  expect_filled(dot(a, b), float16, {}, 7);
  expect_filled(matmul(a(newaxis), b(all, newaxis)), float16, {1, 1}, 7);
}

TEST(Product, ZeroTimesInfinityIsNaN) {
  expect_elements(matmul(tensor({{0., 1.}, {1., 1.}}), tensor({{kInf, 1.}, {1., 1.}})), {kNaN, 1, kInf, 2});
}

TEST(Product, RefusesOperandsThatDoNotFit) {
  EXPECT_ERROR(ShapeError, matmul(ones({2, 3}), ones({4, 5})), "matmul", "[2, 3]", "[4, 5]");
  EXPECT_ERROR(ShapeError, matmul(ones({2, 1}), ones({4, 5})), "matmul");
  EXPECT_ERROR(ShapeError, matmul(ones({2, 1, 1}), ones({3, 1, 1})), "matmul");
  EXPECT_ERROR(DimensionError, matmul(ones(Shape{}), ones({1})), "matmul");
  EXPECT_ERROR(TypeError, matmul(ones({1}), ones({1}, {.dtype = float64})), "matmul", "float32", "float64");
  EXPECT_ERROR(DimensionError, mm(ones({2}), ones({2, 2})), "mm");
  EXPECT_ERROR(DimensionError, mv(ones({2, 2}), ones({2, 2})), "mv");
  EXPECT_ERROR(DimensionError, bmm(ones({2, 2}), ones({2, 2})), "bmm");
  EXPECT_ERROR(ShapeError, bmm(ones({1, 2, 2}), ones({3, 2, 2})), "bmm");
  EXPECT_ERROR(ShapeError, dot(ones({3}), ones({1})), "dot", "[3]", "[1]");
}

}  // namespace
}  // namespace plait::test
