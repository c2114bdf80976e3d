// Each elementwise function against its form for `Tensor`.

#include <gtest/gtest.h>

#include <cmath>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using detail::named::Takes;
using In = const Tensor&;
using Function = Tensor (*)(In a, In b, In c);

/// Of `a` and `b`, which are `[Row, Col]`, and `c`, which is `[Col]`: three layouts that do not match.
template <class T>
struct Operands {
  Operands(In first, In second, In third) : a(first), b(second.t()), c(third) {}
  Named<T, Row, pad(Col, 3)> a;
  Named<T, Col / 2, Row, Col % 2> b;
  Named<T, Col> c;
};

template <Takes takes>
using Sample = std::conditional_t<takes == Takes::bits || takes == Takes::integers, int, float>;

template <class Result>
constexpr std::optional<DType> kGives = dtype_of<Result>;
template <>
constexpr std::optional<DType> kGives<void> = {};

struct Case {
  const char* call;
  Takes takes;
  std::optional<DType> gives;
  Function plain;
  Function named;
};

#define ROW(takes, Result, call)                                                             \
  {#call, Takes::takes, kGives<Result>,                                                      \
   []([[maybe_unused]] In a, [[maybe_unused]] In b, [[maybe_unused]] In c) { return call; }, \
   [](In first, In second, In third) {                                                       \
     const auto [a, b, c] = Operands<Sample<Takes::takes>>(first, second, third);            \
     return (call).tensor();                                                                 \
   }},
const Case kCases[] = {
#include "named/functions.inc"
};
#undef ROW

std::vector<Tensor> samples(DType dtype) {
  const auto sample = [&](In values) { return (is_floating_point(dtype) ? values * 0.3 : values).to(dtype); };
  return {sample(tensor({{1, -2, 3, 4}, {5, 2, -7, 1}})), sample(tensor({{2, 1, 3, 5}, {4, 2, 1, 3}})),
          sample(tensor({3, 1, 2, 4}))};
}

/// The result, then the gradient of each operand that gets one.
std::vector<Tensor> outcome(Function f, DType dtype, bool records) {
  const std::vector<Tensor> x = samples(dtype);
  for (const Tensor& operand : x) operand.requires_grad_(records);
  manual_seed(1);
  std::vector<Tensor> results{f(x[0], x[1], x[2])};
  if (!results[0].requires_grad()) return results;
  try {
    (results[0] * arange(1, 9).view({2, 4})).sum().backward();
  } catch (const AutogradError&) {
    return results;
  }
  for (const Tensor& operand : x)
    if (operand.grad().defined()) results.push_back(operand.grad());
  return results;
}

TEST(NamedFunctions, AgreeWithThePlainOnes) {
  ASSERT_GT(std::size(kCases), 100);
  for (const Case& row : kCases) {
    if (!is_sampled(row.call)) continue;
    SCOPED_TRACE(row.call);
    const DType dtype = row.takes == Takes::bits || row.takes == Takes::integers ? int32 : float32;
    for (const bool records : {false, dtype == float32}) {
      const std::vector<Tensor> got = outcome(row.named, dtype, records);
      const std::vector<Tensor> want = outcome(row.plain, dtype, records);
      ASSERT_EQ(got.size(), want.size());
      for (std::size_t i = 0; i < got.size(); ++i)
        expect(got[i].shape() == want[i].shape() && allclose(got[i], want[i], {.equal_nan = true}));
    }
  }
}

TEST(NamedFunctions, TakeTheElementsThatTheirOperationsKeep) {
  const auto fits = [](const Case& row, DType dtype) {
    const std::vector<Tensor> x = samples(dtype);
    try {
      return row.plain(x[0], x[1], x[2]).dtype() == row.gives.value_or(dtype);
    } catch (const TypeError&) {
      return false;
    }
  };
  for (const Case& row : kCases) {
    if ((row.gives == float64 && on_gpu()) || !is_sampled(row.call)) continue;
    SCOPED_TRACE(std::string(row.call) + ": see ELEMENTS in tools/generate/named_forms.py");
    EXPECT_EQ(fits(row, float32), row.takes != Takes::bits && row.takes != Takes::integers);
    EXPECT_EQ(fits(row, int32), row.takes != Takes::floating);
    if (row.takes == Takes::any || row.takes == Takes::bits) expect(fits(row, bool_));
  }
}

using Bools = std::vector<bool>;
using Ints = std::vector<int>;

TEST(NamedFunctions, TakeNumbersAndOptions) {
  const Matrix x = one_to_eight();
  const auto low = Named<float, Row>::from_buffer({2, 7});
  expect(clamp(x, low).to_buffer() == Floats{2, 2, 3, 4, 7, 7, 7, 8});
  expect(clamp(x, {}, 3).to_buffer() == clamp(x, std::nullopt, 3).to_buffer());
  expect(clip(x, low, 7.5).to_buffer() == Floats{2, 2, 3, 4, 7, 7, 7, 7.5});
  expect(pow(2, low).to_buffer() == Floats{4, 128});
  expect(add(low, 1, {.alpha = 3}).to_buffer() == Floats{5, 10});
  expect(nn::functional::leaky_relu(-low, 0.5).to_buffer() == Floats{-1, -3.5});
  expect(prelu(4 - x, low).to_buffer() == Floats{3, 2, 1, 0, -7, -14, -21, -28});
  EXPECT_ERROR(TypeError, scale(cast<int>(x), 0.5), "scale", "int32");
  EXPECT_ERROR(ShapeError, maximum(Places::zeros(Batch(1)), Places::zeros(Batch(3))), "maximum", "Batch", "1", "3");
}

TEST(NamedFunctions, Operators) {
  auto x = Named<int, Col>::from_buffer({-3, 0, 2, 5});
  expect((x < 2).to_vector() == Bools{true, true, false, false} && equal(x<2, 2> x) && equal(x < 2, ~(x >= 2)));
  expect((x <= 1.5).to_vector() == (x < 2).to_vector());
  expect(((x == 0) | (x > 4)).to_vector() == Bools{false, true, false, true} && equal(x != 0, ~(0 == x)));
  expect((cast<std::int8_t>(x) < 256).to_vector() == Bools(4, true));
  expect((x % 4).to_vector() == Ints{1, 0, 2, 1} && (x >> 1 << 2).to_vector() == Ints{-8, 0, 4, 8});
  ((x &= 7) ^= 1) %= 5;
  expect(x.to_vector() == Ints{4, 1, 3, 4});
  expect(equal(one_to_eight(), transpose<Col, pad(Row, 4)>(one_to_eight())));
  expect(allclose(one_to_eight(), one_to_eight() + 0.01, {.atol = 0.1}) && !allclose(one_to_eight(), -one_to_eight()));
}

TEST(NamedFunctions, NeverDivideByPaddingOrAnUndefinedElement) {
  const auto padded = Named<int, pad(Row, 4)>::from_buffer({2, 3, 0, 0});
  expect((7 % padded).to_vector() == Ints{1, 1} && floor_divide(padded, padded).to_vector() == Ints{1, 1});
  using MaybeInts = std::vector<std::optional<int>>;
  expect((7 % Named<std::optional<int>, Row>::from_buffer({4, {}})).to_vector() == MaybeInts{3, {}});
  EXPECT_ERROR(ValueError, 7 % (padded - 2), "by zero");
}

TEST(NamedFunctions, AnOptionalResultSharesNothing) {
  const auto x = Named<Maybe, Row>::from_buffer({1, 2});
  positive(x).fill(std::nullopt);
  expect(x.to_vector() == Maybes{1, 2});
}

TEST(NamedFunctions, WhereAndMaskedFill) {
  const Matrix x = one_to_eight().requires_grad_();
  const auto later = positions<Col>(x) > positions<Row>(x);
  const Matrix masked = masked_fill(x, later, 0);
  expect(masked.to_buffer() == Floats{1, 0, 0, 0, 5, 6, 0, 0});
  const Matrix mixed = where(later, x, -sum<Col>(x));
  expect(mixed.to_buffer() == Floats{-10, 2, 3, 4, -26, -26, 7, 8});
  sum<Row, Col>(mixed + masked).backward();
  expect(x.grad().to_buffer() == Floats{0, 0, 0, 0, -1, -1, -1, -1});
  expect(where(later, 1, std::int64_t{1} << 40).at(Row(0), Col(0)) == std::int64_t{1} << 40);
  if (!on_gpu()) expect(where(later, 0.1, 0).at(Row(0), Col(1)) == 0.1);

  const auto holes = Named<Maybe, Row>::from_buffer({1, {}});
  expect(where(holes.defined(), holes, 5).to_vector() == Maybes{1, 5});
  expect(where(holes.defined(), 5, holes).to_vector() == Maybes{5, {}});
  expect(where(holes > 0, 5.f, 6.f).to_vector() == Maybes{5, {}});
}

TEST(NamedFunctions, DropoutDrawsInLogicalOrder) {
  const auto dropped = [](const auto& x) {
    manual_seed(1);
    return nn::NamedDropout(0.5)(x).tensor();
  };
  const Matrix x = one_to_eight();
  manual_seed(1);
  const Tensor want = nn::functional::dropout(x.tensor());
  expect(equal(dropped(x), want) && equal(dropped(transpose<Row, Col % 2, Col / 2>(x)), want));
  const nn::NamedDropout layer;
  layer.eval();
  expect(equal(layer(x), x) && !equal(want, x.tensor()));
}

}  // namespace
}  // namespace plait::test
