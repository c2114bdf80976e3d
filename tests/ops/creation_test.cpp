#include <gtest/gtest.h>

#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

TEST(Creation, NestedListsGiveTheShapeAndTheKind) {
  expect_values(tensor({{1.F, 2.F, 3.F}, {4.F, 5.F, 6.F}}), {float32, {2, 3}, {1, 2, 3, 4, 5, 6}});
  expect_values(tensor({{1.F}, {2.F}}), {float32, {2, 1}, {1, 2}});
  expect_values(tensor({{{7}}}), {int64, {1, 1, 1}, {7}});
  expect_values(tensor({7}), {int64, {1}, {7}});
  expect_values(tensor(7), {int64, {}, {7}});
  expect_values(tensor({true, false}), {bool_, {2}, {1, 0}});
  expect_values(tensor({true, 2, 0.5}), {float32, {3}, {1, 2, 0.5}});
  expect_values(tensor({0.1, 1e300}, {.dtype = float64}), {float64, {2}, {0.1, 1e300}});
  expect_values(tensor({INT64_MAX, INT64_MIN}), {int64, {2}, {INT64_MAX, INT64_MIN}});
  expect_filled(tensor({{}, {}}), float32, {2, 0}, 0);
  EXPECT_ERROR(ShapeError, tensor({{1, 2}, {3}}), "tensor");
  EXPECT_ERROR(ShapeError, tensor({{1, 2}, 3}), "tensor");
  EXPECT_ERROR(ShapeError, tensor({1, {2, 3}}), "tensor");
  EXPECT_ERROR(ValueError, tensor({128}, {.dtype = int8}), "tensor", "128", "int8");
  EXPECT_ERROR(ValueError, tensor({kNaN}, {.dtype = int64}), "tensor", "int64");
}

TEST(Creation, AVectorIsCopiedWithItsOwnDType) {
  std::vector<std::int16_t> values = {1, -2, 3, 4};
  const Tensor x = tensor(values, {2, 2});
  values[0] = 9;
  expect_values(x, {int16, {2, 2}, {1, -2, 3, 4}});
  expect_values(tensor(std::vector{0.1}), {float64, {1}, {0.1}});
  expect_values(tensor(std::vector{true, false}, {.dtype = float16}), {float16, {2}, {1, 0}});
  expect_filled(tensor(std::vector<float>{}), float32, {0}, 0);
  EXPECT_ERROR(ShapeError, tensor(values, {3, 2}), "tensor", "4", "[3, 2]");
}

TEST(Creation, ATensorIsCopiedWithoutItsHistory) {
  const Tensor x = ones({2}, {.requires_grad = true});
  const Tensor copy = tensor(x);
  expect(!copy.requires_grad() && copy.storage() != x.storage());
  expect(tensor(x, {.dtype = float64, .requires_grad = true}).is_leaf());
  expect(as_tensor(x, {.dtype = float64}).requires_grad());
  expect_filled(as_tensor(x, {.dtype = int8}), int8, {2}, 1);
}

TEST(Creation, FillsEveryDTypeAndShape) {
  for (const DType dtype : kDTypes) {
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{2, 3}, Shape{95, 97}}) {
      if (!is_sampled(to_string(dtype) + to_string(shape))) continue;
      const Tensor x = empty(shape, {.dtype = dtype});
      for (const Tensor& y : {x, empty_like(x), x.new_empty(shape)})
        expect(y.shape() == shape && y.dtype() == dtype && y.device() == test_device() && y.is_contiguous());
      for (const Tensor& y : {zeros(shape, {.dtype = dtype}), zeros_like(x), x.new_zeros(shape)})
        expect_filled(y, dtype, shape, 0);
      for (const Tensor& y : {ones(shape, {.dtype = dtype}), ones_like(x), x.new_ones(shape)})
        expect_filled(y, dtype, shape, 1);
      const Real held_value = is_floating_point(dtype) ? 7.25 : 7;
      for (const Tensor& y : {full(shape, 7.25, {.dtype = dtype}), full_like(x, 7.25), x.new_full(shape, 7.25)})
        expect_filled(y, dtype, shape, held_value);
      expect_filled(x.new_tensor({1, 1}), dtype, {2}, 1);
    }
  }
  expect_filled(full({300'007}, 7), int64, {300'007}, 7);
  expect_filled(full({1}, true), bool_, {1}, 1);
  expect_filled(ones(2, 3), float32, {2, 3}, 1);
  expect_filled(zeros_like(arange(2), {.dtype = float64}), float64, {2}, 0);
}

TEST(Creation, EachElementHasMemoryOfItsOwn) {
  for (const int64_t size : {3, 9001}) {
    const Tensor x = ones_like(zeros({1}).expand({size}));
    x[0] = 5;
    expect_elements(x.sum(), {size + 4.L});
  }
}

TEST(Creation, EveryFactoryMakesALeafOnRequest) {
  const TensorOptions leaf{.requires_grad = true};
  const Tensor x = ones({2}, leaf);
  for (const Tensor& y :
       {x, empty({2}, leaf), full({2}, 1., leaf), zeros_like(x, leaf), x.new_ones({1}, leaf), arange(2., leaf),
        linspace(0, 1, 2, leaf), logspace(0, 1, 2, 10, leaf), eye(2, leaf), tensor(std::vector{1.}, leaf),
        randn({2}, {.requires_grad = true}), normal({2}, 1, 2, {.requires_grad = true}),
        he_normal({2, 2}, {.requires_grad = true}), xavier_uniform({2, 2}, {.requires_grad = true})})
    expect(y.requires_grad() && y.is_leaf());
  expect(!zeros_like(x).requires_grad() && !rand_like(x).requires_grad());
  EXPECT_ERROR(TypeError, arange(2, leaf), "int64");
}

TEST(Creation, ArangeCountsShortOfItsEnd) {
  expect_values(arange(0, 10, 3), {int64, {4}, {0, 3, 6, 9}});
  expect_values(arange(5, -1, -2), {int64, {3}, {5, 3, 1}});
  expect_values(arange(1, 2.5, 0.5), {float32, {3}, {1, 1.5, 2}});
  expect_filled(arange(2, 2), int64, {0}, 0);
  expect_elements(arange(INT64_MAX - 2, INT64_MAX), {INT64_MAX - 2, INT64_MAX - 1});
  expect_elements(arange(INT64_MIN, INT64_MAX, INT64_MAX), {INT64_MIN, -1, INT64_MAX - 1});
  for (const DType dtype : kDTypes)
    if (dtype != bool_) expect_values(arange(1, 4, {.dtype = dtype}), {dtype, {3}, {1, 2, 3}});
  // Each element is rounded once, however far along it is.
  for (const DType dtype : {float16, float32})
    expect_values(arange(-3, 30'000, 0.1, {.dtype = dtype}), tabulate(dtype, {300'030}, [](const Shape& i) {
                    return Approx(-3 + 0.1 * static_cast<double>(i[0]), on_gpu() ? 3 + 0.2 * i[0] : 0x1p-20);
                  }));
  EXPECT_ERROR(ValueError, arange(0, 1, 0), "arange", "step");
  EXPECT_ERROR(ValueError, arange(3, 0), "arange", "3");
  EXPECT_ERROR(ValueError, arange(kInf), "arange", "inf");
  EXPECT_ERROR(ValueError, arange(kNaN), "arange", "nan");
}

TEST(Creation, LinspaceHitsBothEnds) {
  for (const DType dtype : kFloatingDTypes) {
    for (const int64_t steps : {2, 7, 9001}) {
      const Tensor x = linspace(-0.3, 0.7, steps, {.dtype = dtype});
      expect_values(
          x, tabulate(dtype, {steps}, [&](const Shape& i) { return Approx(-0.3L + 1.L * i[0] / (steps - 1), 2); }));
      expect_elements(x[slice({}, {}, steps - 1)], {-0.3, 0.7});
    }
  }
  expect_elements(linspace(3, 9, 1), {3});
  expect_filled(linspace(3, 9, 0), float32, {0}, 0);
  expect_values(linspace(0, 10, 4, {.dtype = int32}), {int32, {4}, {0, 3, 6, 10}});
  for (const int64_t last : {10, 49, 1000})
    expect_values(linspace(1, 1. + last, last + 1, {.dtype = int64}), to_values(arange(1, last + 2)));
  expect_elements(linspace(-1e308, 1e308, 5, {.dtype = float64}), {-1e308, -5e307, 0, 5e307, 1e308});
  expect_close(logspace(-1, 30, 3), {0.1L, std::pow(10.L, 14.5L), 1e30L});
  expect_close(logspace(0, 3, 4, 2, {.dtype = float64}), {1, 2, 4, 8});
  EXPECT_ERROR(ValueError, linspace(0, 1, -1), "linspace", "-1");
}

TEST(Creation, EyeHasOnesOnTheDiagonal) {
  for (const DType dtype : kDTypes)
    for (const Shape& shape : {Shape{0, 2}, Shape{3, 2}, Shape{95, 300}})
      expect_values(eye(shape[0], shape[1], {.dtype = dtype}),
                    tabulate(dtype, shape, [](const Shape& i) { return i[0] == i[1]; }));
  expect_values(eye(2), {float32, {2, 2}, {1, 0, 0, 1}});
}

TEST(Creation, MeshgridRepeatsEachVector) {
  const Tensors vectors = {arange(2), arange(3), tensor(9)};
  const Tensors ij = meshgrid(vectors);
  expect_values(ij[0], {int64, {2, 3, 1}, {0, 0, 0, 1, 1, 1}});
  expect_values(ij[1], {int64, {2, 3, 1}, {0, 1, 2, 0, 1, 2}});
  expect_filled(ij[2], int64, {2, 3, 1}, 9);
  expect_values(meshgrid(vectors, {.indexing = "xy"})[0], {int64, {3, 2, 1}, {0, 1, 0, 1, 0, 1}});
  expect_elements(meshgrid({arange(2)}, {.indexing = "xy"})[0], {0, 1});
  EXPECT_EQ(gradient_difference([](In x) { return meshgrid(x)[0] * meshgrid(x)[1]; },
                                {{float64, {2}, {1, 2}}, {float64, {3}, {3, 4, 5}}}),
            "");
  EXPECT_ERROR(ValueError, meshgrid(vectors, {.indexing = "ji"}), "meshgrid", "ji");
  EXPECT_ERROR(DimensionError, meshgrid({ones({2, 2})}), "meshgrid");
}

TEST(Creation, FromFnVisitsPlacesInRowMajorOrder) {
  expect_values(from_fn({2, 2}, [](auto i) { return 10 * i[0] + i[1]; }), {int64, {2, 2}, {0, 1, 10, 11}});
  int calls = 0;
  expect_values(from_fn({2, 1, 2}, [&](auto) { return calls++; }), {int32, {2, 1, 2}, {0, 1, 2, 3}});
  expect_values(from_fn({}, [](auto) { return 0.5; }, {.dtype = float16}), {float16, {}, {0.5}});
  expect_filled(from_fn({3, 0}, [&](auto) { return calls++; }), int32, {3, 0}, 0);
  EXPECT_EQ(calls, 4);
}

TEST(Creation, FromBlobSharesTheCallersMemory) {
  float memory[] = {0, 1, 2, 3, 4, 5};
  int freed = 0;
  {
    Tensor view;
    {
      const Tensor x = from_blob(memory, {2, 3}, {.deleter = [&](void* p) { freed += p == memory ? 1 : 100; }});
      view = x[1];
      expect(x.device().is_cpu() && x.data<float>() == memory && view.data<const float>() == memory + 3);
    }
    view *= 2;
    memory[3] = 7;
    expect_elements(view, {7, 8, 10});
    EXPECT_EQ(freed, 0);
  }
  EXPECT_EQ(freed, 1);
  expect_elements(from_blob(memory + 2, {2, 3}, {.strides = Shape{3, -1}}), {2, 1, 0, 10, 8, 7});
  EXPECT_ERROR(ShapeError, from_blob(memory, {-1}, {.deleter = [&](void*) { ++freed; }}), "from_blob");
  EXPECT_ERROR(ValueError, from_blob(nullptr, {1}, float32), "from_blob");
  EXPECT_EQ(freed, 1);
}

TEST(Creation, DataExposesATensorsOwnMemory) {
  std::shared_ptr<int64_t> kept;
  {
    const Tensor x = arange(9001, {.device = "cpu"}) * 2;
    x.data<int64_t>()[1] = -1;
    expect_elements(x[slice(0, 3)], {0, -1, 4});
    EXPECT_ERROR(TypeError, x.data<float>(), "data", "int64", "float32");
    kept = x[5].shared_data<int64_t>();
  }
  EXPECT_EQ(*kept, 10);
}

TEST(Creation, RefusesImpossibleShapes) {
  EXPECT_ERROR(ShapeError, zeros({2, -1}), "zeros", "[2, -1]");
  EXPECT_ERROR(ShapeError, empty({int64_t{1} << 40, int64_t{1} << 40}), "empty");
  EXPECT_ERROR(ShapeError, eye(-1), "eye");
  EXPECT_ERROR(DimensionError, ones(std::vector(max_rank + 1, 1)), "ones");
  EXPECT_ERROR(ValueError, full({1}, 300, {.dtype = uint8}), "full", "300", "uint8");
  expect_elements((ones(std::vector(max_rank, 1)) + 1).sum(max_rank - 1), {2});
}

}  // namespace
}  // namespace plait::test
