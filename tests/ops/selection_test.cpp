#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

Shape with(Shape place, std::size_t dim, Real index) {
  place[dim] = static_cast<int64_t>(index);
  return place;
}

/// `x` with `source(i)` written or added at `target(i)`, for each place `i` of `shape` in turn.
Values written(Values x, const Shape& shape, bool adds, const std::function<Shape(const Shape&)>& target,
               const std::function<Real(const Shape&)>& source) {
  x.error.resize(x.data.size());
  Reals magnitudes = x.data;
  for_each_place(shape, [&](const Shape& i) {
    const int64_t position = x.position(target(i));
    x.data[position] = adds ? x.data[position] + source(i) : source(i);
    // The terms may be added in any order.
    magnitudes[position] = std::fabs(magnitudes[position]) + std::fabs(source(i));
    if (adds) x.error[position] += 2 * magnitudes[position];
  });
  return x;
}

#define RUN(...) [&](In x) { return __VA_ARGS__; }
#define FORMS(name, ...) \
  .run = RUN(name(x[0], __VA_ARGS__)), .reference = reference, .in_place = RUN(x[0].name##_(__VA_ARGS__))

TEST(Selection, GatherMatchesTheReference) {
  for (const int64_t n : kLengths) {
    for (const int dim : {1, 2}) {
      const Argument index = dim == 1 ? places({2, n + n / 2, 3}, n) : places({1, n, 5}, 4);
      check({"gather", {{{2, n, 4}}, index}, RUN(gather(x[0], dim - 3, x[1])), [&](Ref x) {
               return remap(x[0], x[1].shape, [&](const Shape& i) { return with(i, dim, x[1].at(i)); });
             }});
    }
    check({"take_along_dim", {{{2, n, 4}}, places({1, n, 3}, 4)}, RUN(take_along_dim(x[0], x[1], 2)), [&](Ref x) {
             return remap(x[0], {2, n, 3}, [&](const Shape& i) { return with(i, 2, x[1].at(i)); });
           }});
    check({"index_select", {{{2, n, 4}}, places({n + n / 2}, n)}, RUN(index_select(x[0], 1, x[1])), [&](Ref x) {
             return remap(x[0], {2, n + n / 2, 4}, [&](const Shape& i) { return with(i, 1, x[1].data[i[1]]); });
           }});
  }
  check({"take_along_dim", {{{1, 3}}, places({2, 2}, 3)}, RUN(take_along_dim(x[0], x[1], 1)), [](Ref x) {
           return remap(x[0], {2, 2}, [&](const Shape& i) { return with(i, 1, x[1].at(i)); });
         }});
  check({"take_along_dim flat", {{{2, 3}}, places({2, 2}, 6)}, RUN(take_along_dim(x[0], x[1])), [](Ref x) {
           return remap(reshaped(x[0], {6}), {4}, [&](const Shape& i) { return with(i, 0, x[1].data[i[0]]); });
         }});
}

TEST(Selection, ScatterMatchesTheReference) {
  for (const int64_t n : kLengths) {
    // The index repeats, and the source is larger than it.
    const std::vector<Argument> arguments = {{{2, n, 4}}, places({2, n, 3}, n), {{2, n + 1, 3}}};
    bool adds = false;
    const auto reference = [&](Ref x) {
      return written(
          x[0], x[1].shape, adds, [&](const Shape& i) { return with(i, 1, x[1].at(i)); },
          [&](const Shape& i) { return x.size() > 2 ? x[2].at(i) : 1; });
    };
    check({.name = "scatter", .arguments = arguments, FORMS(scatter, 1, x[1], x[2])});
    check({.name = "scatter a number", .arguments = {arguments[0], arguments[1]}, FORMS(scatter, -2, x[1], 1)});
    adds = true;
    check({.name = "scatter_add", .arguments = arguments, FORMS(scatter_add, 1, x[1], x[2])});
    if (n == 3) check({.name = "scatter adding", .arguments = arguments, FORMS(scatter, 1, x[1], x[2], {"add"})});
  }
}

TEST(Selection, ScatterMultipliesEveryFactorIn) {
  const auto reference = [](Ref x) {
    Values y = x[0];
    for_each_place(x[1].shape, [&](const Shape& i) { y.data[y.position(with(i, 1, x[1].at(i)))] *= x[2].at(i); });
    return y;
  };
  // Whole factors, zeros among them, multiply exactly in any order.
  const Domain factors{-2, 2, Domain::Pick::whole};
  for (const auto& [n, picks] : {std::pair<int64_t, int64_t>{2, 0}, {1, 5}, {3, 7}, {1031, 1100}}) {
    const std::vector<Argument> arguments = {
        {{2, n, 4}, kTies}, places({2, picks, 3}, n), {{2, picks + 1, 3}, factors}};
    check({.name = "scatter multiplying", .arguments = arguments, FORMS(scatter, 1, x[1], x[2], {"multiply"})});
  }
  if (!on_gpu()) expect_elements(tensor({1, 2, 3}).scatter(0, tensor({2, 0, 2, 2}), 2, {"multiply"}), {2, 2, 24});
  EXPECT_ERROR(ValueError, ones({1}).scatter(0, tensor({0}), 2, {"mean"}), "scatter", "mean");
}

TEST(Selection, IndexAddMatchesTheReference) {
  for (const int64_t n : kLengths) {
    Real alpha = 1;
    const auto reference = [&](Ref x) {
      return written(
          x[0], x[2].shape, true, [&](const Shape& i) { return with(i, 1, x[1].data[i[1]]); },
          [&](const Shape& i) { return alpha * x[2].at(i); });
    };
    const std::vector<Argument> arguments = {{{2, n, 4}}, places({n}, n), {{2, n, 4}}};
    check({.name = "index_add", .arguments = arguments, FORMS(index_add, 1, x[1], x[2])});
    alpha = 2;
    if (n == 3)
      check({.name = "index_add twice", .arguments = arguments, FORMS(index_add, 1, x[1], x[2], {.alpha = 2})});
  }
}

TEST(Selection, IndexPutMatchesTheReference) {
  for (const int64_t n : kLengths) {
    for (const bool adds : {false, true}) {
      const auto reference = [&](Ref x) {
        const auto target = [&](const Shape& i) { return with(with(i, 0, x[1].data[i[0]]), 1, x[2].data[i[1]]); };
        return written(x[0], {2, n, 4}, adds, target, [&](const Shape& i) { return x[3].at(i); });
      };
      check({.name = adds ? "index_put adding" : "index_put",
             .arguments = {{{2, n, 4}}, places({2, 1}, 2), places({n}, n), {{n, 4}}},
             FORMS(index_put, {x[1], x[2]}, x[3], adds)});
    }
  }
  expect_elements(index_put(arange(3), {tensor({true, false, true})}, 5, true), {5, 1, 7});
  expect_elements(index_put(arange(3), {tensor({-1})}, 9), {0, 1, 9});
}

TEST(Selection, MasksMatchTheReference) {
  for (const int64_t n : kLengths) {
    const auto reference = [](Ref x) {
      return elementwise(x[0].dtype, x, [](const Reals& e) { return e[1] == 0 ? e[0] : e.size() > 2 ? e[2] : 1; });
    };
    check({.name = "masked_fill", .arguments = {{{2, n, 4}}, mask({n, 4}), {{}}}, FORMS(masked_fill, x[1], x[2])});
    check({.name = "masked_fill a number", .arguments = {{{2, n, 4}}, mask({2, n, 1})}, FORMS(masked_fill, x[1], 1)});
    check({"masked_select", {{{2, n, 1}}, mask({n, 4})}, RUN(masked_select(x[0], x[1])), [&](Ref x) {
             Values picked{x[0].dtype, {}};
             for_each_place({2, n, 4}, [&](const Shape& i) {
               if (x[1].at(i) != 0) picked.push(x[0].at(i));
             });
             return reshaped(picked, {static_cast<int64_t>(picked.data.size())});
           }});
  }
}

TEST(Selection, NonzeroListsPlacesInOrder) {
  const auto reference = [](Ref x) {
    Values found{int64, {0, x[0].rank()}};
    for_each_place(x[0].shape, [&](const Shape& i) {
      if (x[0].at(i) == 0) return;
      found.data.insert(found.data.end(), i.begin(), i.end());
      ++found.shape[0];
    });
    return found;
  };
  for (const int64_t n : kLengths) check({"nonzero", {{{2, n, 4}, kTies}}, RUN(nonzero(x[0])), reference});
  check({"nonzero", {{{}, kTies}}, RUN(nonzero(x[0])), reference});
  check({"nonzero", {{{kEdgeCount}, kEdges}}, RUN(nonzero(x[0])), reference});

  const Tensors columns = where(tensor({{0, 5}, {7, 0}, {0, 1}}));
  expect_elements(stack(columns), {0, 1, 2, 1, 0, 1});
  expect_values(where(tensor(true)).at(0), {int64, {1}, {0}});
}

TEST(Selection, TrianglesMatchTheReference) {
  const auto check_triangles = [](const Shape& shape, int64_t diagonal) {
    bool upper = true;
    const auto reference = [&](Ref x) {
      return tabulate(x[0].dtype, shape, [&](const Shape& i) {
        const int64_t above = i.back() - i[i.size() - 2];
        return (upper ? above >= diagonal : above <= diagonal) ? x[0].at(i) : 0;
      });
    };
    check({.name = "triu " + std::to_string(diagonal), .arguments = {{shape}}, FORMS(triu, diagonal)});
    upper = false;
    check({.name = "tril " + std::to_string(diagonal), .arguments = {{shape}}, FORMS(tril, diagonal)});
  };
  for (const int64_t n : kLengths) check_triangles({2, n, 4}, -n / 2);
  for (const int64_t diagonal : {INT64_MIN, int64_t{0}, int64_t{1}, INT64_MAX}) check_triangles({3, 4}, diagonal);
  expect_elements(triu(full({2, 2}, kNaN)), {kNaN, kNaN, 0, kNaN});
}

TEST(Selection, DiagBuildsAndExtracts) {
  for (const int64_t offset : {-1, 0, 2}) {
    const int64_t down = std::max<int64_t>(-offset, 0);
    const int64_t right = std::max<int64_t>(offset, 0);
    for (const int64_t n : {0, 3, 95})
      check({"diag " + std::to_string(offset), {{{n}}}, RUN(diag(x[0], offset)), [&](Ref x) {
               return tabulate(x[0].dtype, {n + down + right, n + down + right},
                               [&](const Shape& i) { return i[1] - i[0] == offset ? x[0].data[i[0] - down] : 0; });
             }});
    check({"diag " + std::to_string(offset), {{{3, 4}}}, RUN(diag(x[0], offset)), [&](Ref x) {
             return remap(x[0], {std::min(3 - down, 4 - right)}, [&](const Shape& i) {
               return Shape{i[0] + down, i[0] + right};
             });
           }});
  }
}

TEST(Selection, TakesZeroDimensionalTensors) {
  const Argument index = places({}, 1);
  const auto first = [](Ref x) { return x[0]; };
  const auto sum = [](Ref x) { return Values{x[0].dtype, {}, {x[0].data[0] + x[2].data[0]}}; };
  check({"gather", {{{}}, index}, RUN(gather(x[0], 0, x[1])), first});
  check({"index_select", {{{}}, places({1}, 1)}, RUN(index_select(x[0], 0, x[1])), first});
  check({"index_select", {{{1}}, index}, RUN(index_select(x[0], 0, x[1])), first});
  check({"scatter", {{{}}, index, {{}}}, RUN(scatter(x[0], 0, x[1], x[2])), [](Ref x) { return x[2]; }});
  check({"scatter_add", {{{}}, index, {{}}}, RUN(scatter_add(x[0], -1, x[1], x[2])), sum});
  check({"index_add", {{{}}, places({1}, 1), {{}}}, RUN(index_add(x[0], 0, x[1], x[2])), sum});
  expect_values(masked_select(tensor(4), tensor(true)), {int64, {1}, {4}});
}

TEST(Selection, TakesIndicesOfEveryIntegerDType) {
  const Tensor x = arange(10, 14);
  for (const DType dtype : {int8, int16, int32, int64, uint8, uint16, uint32, uint64}) {
    const Tensor index = tensor({3, 0}, {.dtype = dtype});
    for (const Tensor& y : {x.gather(0, index), x.index_select(0, index)}) expect_elements(y, {13, 10});
    if (dtype != uint8) expect_elements(x[index], {13, 10});
    expect_elements(x.scatter(0, index, 0), {0, 11, 12, 0});
  }
  EXPECT_ERROR(IndexError, x[tensor({UINT64_MAX}, {.dtype = uint64})]);
}

TEST(Selection, ARepeatedIndexAddsUpItsGradients) {
  Rng rng;
  const Values index = draw(rng, int64, {300'007}, {0, 3});
  const Values weights = draw(rng, float32, index.shape, kTies);
  Reals want(6);
  for (std::size_t i = 0; i < index.data.size(); ++i) want[bits(index.data[i])] += weights.data[i];
  const Tensor x = zeros({6}, {.requires_grad = true});
  const Tensor picks = to_tensor(index);
  for (const Tensor& y : {Tensor(x[picks]), x.gather(0, picks), x.index_select(0, picks)})
    expect_elements(autograd::grad({y * to_tensor(weights)}, {x})[0], want);
}

TEST(Selection, HalfPrecisionAddsUpInFloat32) {
  const Tensor index = zeros({4096}, {.dtype = int64});
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor x = zeros({1}, {.dtype = dtype, .requires_grad = true});
    expect_elements(x.index_add(0, index, x.new_ones({4096})), {4096});
    x[index].backward();
    expect_elements(x.grad(), {4096});
  }
}

TEST(Selection, RefusesAnIndexOutOfRange) {
  const Tensor x = zeros({3});
  for (const int64_t bad : {3, -1}) {
    const Tensor index = tensor({int64_t{0}, bad});
    const std::string word = std::to_string(bad);
    EXPECT_ERROR(IndexError, x.gather(0, index), "gather", word.c_str());
    EXPECT_ERROR(IndexError, x.index_select(0, index), "index_select", word.c_str());
    EXPECT_ERROR(IndexError, x.scatter_(0, index, 1), "scatter", word.c_str());
    EXPECT_ERROR(IndexError, x.scatter_add_(0, index, ones({2})), "scatter_add", word.c_str());
    EXPECT_ERROR(IndexError, x.index_add_(0, index, ones({2})), "index_add", word.c_str());
  }
  if (!on_gpu()) expect_elements(x, {0, 0, 0});
  EXPECT_ERROR(IndexError, x.take_along_dim(tensor({3}), 0), "take_along_dim", "3");
  EXPECT_ERROR(IndexError, x.index_put({tensor({-4})}, 1), "index_put", "-4");
  EXPECT_ERROR(IndexError, zeros({0}).gather(0, tensor({0})), "gather");
}

TEST(Selection, RefusesArgumentsThatDoNotFit) {
  const Tensor x = zeros({2, 3});
  const Tensor index = zeros({2, 2}, {.dtype = int64});
  EXPECT_ERROR(TypeError, x.gather(0, x), "gather", "float32");
  EXPECT_ERROR(TypeError, x.index_select(0, tensor({true})), "index_select", "bool");
  EXPECT_ERROR(TypeError, x.masked_fill(x, 1), "masked_fill", "float32");
  EXPECT_ERROR(TypeError, x.masked_select(x), "masked_select", "float32");
  EXPECT_ERROR(TypeError, x.scatter(0, index, index), "scatter", "int64", "float32");
  EXPECT_ERROR(DimensionError, x.gather(0, index[0]), "gather");
  EXPECT_ERROR(DimensionError, x.index_select(0, index), "index_select");
  EXPECT_ERROR(DimensionError, x[0].triu(), "triu");
  EXPECT_ERROR(DimensionError, x.unsqueeze(0).diag(), "diag");
  EXPECT_ERROR(ShapeError, x.gather(1, index.repeat({2, 1})), "gather", "[4, 2]", "[2, 3]");
  EXPECT_ERROR(ShapeError, x.scatter(1, index, zeros({2, 1})), "scatter", "[2, 1]");
  EXPECT_ERROR(ShapeError, x.index_add(1, index[0], x), "index_add", "[2, 3]");
  EXPECT_ERROR(ShapeError, x.masked_select(index > 0), "masked_select", "[2, 2]");
  EXPECT_ERROR(ValueError, index.masked_fill(index == 0, -kInf), "masked_fill", "int64");
}

}  // namespace
}  // namespace plait::test
