// Promotion and conversion.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

// Rows and columns are in the order of kDTypes; a dash is a TypeError.
constexpr const char* kPromotions = R"(
  b    i8   i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64
  i8   i8   i16  i32  i64  i16  i32  i64  -    f16  bf16 f32  f64
  i16  i16  i16  i32  i64  i16  i32  i64  -    f16  bf16 f32  f64
  i32  i32  i32  i32  i64  i32  i32  i64  -    f16  bf16 f32  f64
  i64  i64  i64  i64  i64  i64  i64  i64  -    f16  bf16 f32  f64
  u8   i16  i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64
  u16  i32  i32  i32  i64  u16  u16  u32  u64  f16  bf16 f32  f64
  u32  i64  i64  i64  i64  u32  u32  u32  u64  f16  bf16 f32  f64
  u64  -    -    -    -    u64  u64  u64  u64  f16  bf16 f32  f64
  f16  f16  f16  f16  f16  f16  f16  f16  f16  f16  f32  f32  f64
  bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 f32  bf16 f32  f64
  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f64
  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64)";

int kind(DType dtype) { return is_floating_point(dtype) ? 2 : dtype == bool_ ? 0 : 1; }

TEST(Promotion, TwoTensorsFollowTheTable) {
  std::vector<std::string> cells;
  std::istringstream table(kPromotions);
  for (std::string cell; table >> cell;) cells.push_back(cell);
  auto cell = cells.begin();
  Rng rng;
  for (const DType a : kDTypes) {
    for (const DType b : kDTypes) {
      const std::string& name = *cell++;
      const Values x = draw(rng, a, {5}, {-100, 100});
      const Values y = draw(rng, b, {5}, {-100, 100});
      if (name == "-") {
        EXPECT_ERROR(TypeError, to_tensor(x) + to_tensor(y), "uint64");
        continue;
      }
      // The first row of the table names every dtype.
      const DType want = kDTypes[std::find(cells.begin(), cells.end(), name) - cells.begin()];
      EXPECT_EQ(promote_types(a, b), want) << a << " with " << b;
      if (!is_sampled(to_string(a) + to_string(b))) continue;
      const std::vector<Values> operands = {converted(x, want), converted(y, want)};
      expect_values(to_tensor(x) + to_tensor(y),
                    elementwise(want, operands, [](const Reals& e) { return e[0] + e[1]; }));
      expect_values(to_tensor(x) < to_tensor(y),
                    elementwise(bool_, operands, [](const Reals& e) { return e[0] < e[1]; }));
    }
  }
}

TEST(Promotion, ANumberOrAZeroDimensionalTensorWidensOnlyToAHigherKind) {
  for (const DType a : kDTypes) {
    const Tensor x = ones({2}, {.dtype = a});
    expect((x * true).dtype() == a);
    expect((2 * x).dtype() == (a == bool_ ? int64 : a));
    expect((x * 2.0).dtype() == floating(a) && (x[0] * 2.0).dtype() == floating(a));
    for (const DType b : kDTypes) {
      const Tensor y = ones(Shape{}, {.dtype = b});
      EXPECT_EQ((x * y).dtype(), kind(b) > kind(a) ? b : a) << a << " with 0-d " << b;
      if (a != uint64 && b != uint64) expect((x[0] * y).dtype() == promote_types(a, b));
    }
  }
}

TEST(Promotion, ANumberKeepsItsOwnRangeBesideHalfPrecision) {
  for (const int64_t size : {2, 9001}) {
    const Tensor small = full({size}, 0x1p-10, {.dtype = float16});
    expect_filled(small * 0x1p20, float16, {size}, 1024);
    expect_filled(small * tensor(0x1p20), float16, {size}, 1024);
    expect_filled(small * 0x1p20 / (1 << 19), float16, {size}, 0x1p-9);
  }
}

TEST(Promotion, AComparisonRoundsAFloatingNumberToTheTensorsDType) {
  for (const DType dtype : kFloatingDTypes) expect_elements(tensor({0.1, 0.2}, {.dtype = dtype}) == 0.1, {1, 0});
  expect_elements(tensor({1, 2}) < 1.5, {1, 0});
}

TEST(Promotion, AnIntegerOutsideTheDTypeWrapsInArithmeticButNotInAComparison) {
  const Tensor x = tensor({44, 255}, {.dtype = uint8});
  expect_values(x + 300, {uint8, {2}, {88, 43}});
  expect_values(x * -1, {uint8, {2}, {212, 1}});
  expect_elements(x == 300, {0, 0});
  expect_elements(x < 256, {1, 1});
  expect_elements(x > -1, {1, 1});
  expect_elements(tensor({-1}) < UINT64_MAX, {1});
  expect_elements(tensor({UINT64_MAX}, {.dtype = uint64}) > -1, {1});
}

TEST(Promotion, EachOperandGetsAGradientOfItsOwnDType) {
  const Tensor a = tensor({2., 3.}, {.dtype = bfloat16, .requires_grad = true});
  const Tensor b = tensor({5.}, {.dtype = float64, .requires_grad = true});
  (a * b * tensor({1, 2})).backward();
  expect_values(a.grad(), {bfloat16, {2}, {5, 10}});
  expect_values(b.grad(), {float64, {1}, {8}});
}

TEST(Promotion, TheDefaultDTypeAppliesWhereNoFloatingTensorDecides) {
  set_default_dtype(float64);
  for (const Tensor& x :
       {tensor({1.F}), zeros({1}), rand({1}), arange(2) / 2, arange(2) * 0.5, arange(2).sqrt(), linspace(0, 1, 2)})
    EXPECT_EQ(x.dtype(), float64);
  set_default_dtype(float32);
  EXPECT_ERROR(TypeError, set_default_dtype(int32), "set_default_dtype", "int32");
  EXPECT_EQ(get_default_dtype(), float32);
}

// A floating number is truncated, with NaN as 0, and saturates at 32 bits or more; an integer wraps.
Real cast(Real x, DType from, DType to) {
  if (element_size(to) == 2 && is_floating_point(to)) return held(to, held(float32, x));
  if (!is_floating_point(from) || kind(to) != 1) return held(to, x);
  const DType limit = element_size(to) < 4 ? int32 : to == uint32 ? int64 : to;
  return std::isnan(x) ? 0 : held(to, std::clamp(std::trunc(x), lowest(limit), highest(limit)));
}

TEST(Conversion, GoesBetweenEveryPairOfDTypes) {
  for (const DType to : kDTypes) {
    const auto reference = [&](Ref x) {
      return elementwise(to, x, [&](const Reals& e) { return cast(e[0], x[0].dtype, to); });
    };
    for (const Argument& argument :
         {Argument{{kEdgeCount}, kEdges}, {{}}, {{0}}, {{3, 4}, {-300, 300}}, {{95, 97}, {-7e4, 7e4}}})
      check({.name = "to " + to_string(to),
             .arguments = {argument},
             .run = [&](In x) { return x[0].to(to); },
             .reference = reference,
             .is_view = {},
             .smooth = count(argument.shape) == 12});
  }
}

TEST(Conversion, ReturnsTheSameTensorIfNothingChanges) {
  const Tensor x = ones({2}, {.requires_grad = true});
  expect(x.to(float32).is_same(x) && x.to(x.device()).is_same(x) && x.type_as(x).is_same(x) && as_tensor(x).is_same(x));
  expect(!x.to(int32).requires_grad());
  const Tensor y = x.to("cpu", float64);
  expect(y.device().is_cpu() && y.to(x).device() == x.device() && y.to(x).dtype() == float32 &&
         x.cpu().device().is_cpu());
  (y * 3).backward();
  expect_filled(x.grad(), float32, {2}, 3);
}

TEST(Conversion, ElementsAreReadAsAnyType) {
  const Tensor x = tensor({{1.75, -2.75}, {0., 300.}}).t();
  expect(x.to_vector<int>() == std::vector{1, 0, -2, 300});
  expect(x.to_vector<bool>() == std::vector{true, false, true, true});
  expect(x.to_vector<Float16>()[0] == 1.75F && x.get<BFloat16>({-1, 0}) == -2.75F);
  expect(x(0, 0).item().dtype() == float64 && x(0, 0).item().to<double>() == 1.75 && static_cast<int>(x(1, 0)) == -2);
  expect(tensor({{INT64_MAX}}).item<int64_t>() == INT64_MAX);
  expect(tensor(UINT64_MAX, {.dtype = uint64}).item().to<uint64_t>() == UINT64_MAX);
  expect(tensor(true).item().dtype() == bool_ && static_cast<bool>(tensor(0.25)) && !tensor(0));
  EXPECT_ERROR(ShapeError, x.item<float>(), "item", "[2, 2]");
  EXPECT_ERROR(ShapeError, static_cast<bool>(zeros({0})), "[0]");
}

TEST(Conversion, FinfoAndIinfoGiveTheLimits) {
  for (const DType dtype : kDTypes) {
    const int width = 8 * static_cast<int>(empty({1}, {.dtype = dtype}).element_size());
    if (is_floating_point(dtype)) {
      const FloatInfo info = finfo(dtype);
      expect(info.bits == width && info.min == lowest(dtype) && info.max == highest(dtype));
      expect(info.eps == ulp(dtype, 1) && info.tiny == ulp(dtype, 0) / ulp(dtype, 1));
    } else if (dtype != bool_) {
      expect(iinfo(dtype).bits == width && iinfo(dtype).min == lowest(dtype) && iinfo(dtype).max == highest(dtype));
    }
  }
  EXPECT_ERROR(TypeError, finfo(int8), "finfo", "int8");
  EXPECT_ERROR(TypeError, iinfo(float32), "iinfo", "float32");
}

}  // namespace
}  // namespace plait::test
