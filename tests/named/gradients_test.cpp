#include <gtest/gtest.h>

#include <cmath>

#include <plait/func.hpp>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using Tiled = Named<float, pad(Col, 3) / 3, Row, pad(Col, 3) % 3>;

/// Compares two forms of one function of a 2×4 matrix, in value, in gradient, in tangent and under `vmap`.
void expect_same(const std::function<Tensor(const Tiled&)>& named, const std::function<Tensor(const Tensor&)>& plain,
                 Here here = {}) {
  const Tensor matrix = one_to_eight().requires_grad_().tensor();
  const Tensor slots = tensor({{{1.f, 2.f, 3.f}, {5.f, 6.f, 7.f}}, {{4.f, NAN, 0.f}, {8.f, INFINITY, -1.f}}});
  slots.requires_grad_();
  const Tensor got = named(Tiled::from_physical(slots));
  const Tensor want = plain(matrix);
  ASSERT_EQ(got.shape(), want.shape()) << "line " << here.line;
  expect(allclose(got, want), here);
  const Tensor weights = arange(1, want.numel() + 1).view(want.shape());
  (got * weights).sum().backward();
  (want * weights).sum().backward();
  // The gradient of the padding is zero.
  expect(allclose(slots.grad(), Tiled(matrix.grad().t()).physical()), here);

  using Tensors = std::vector<Tensor>;
  const auto of_slots = [&](const Tensors& x) { return Tensors{named(Tiled::from_physical(x[0]))}; };
  const Tensor given = slots.detach();
  // Along the slots themselves, so that the padding's tangent is NaN too.
  const Tensor tangent = func::flat::jvp(of_slots, {given}, {given}).tangents[0];
  expect(allclose((tangent * weights).sum(), (matrix.grad() * matrix).sum(), {.atol = 1e-4}), here);
  expect(allclose(func::flat::vmap(of_slots, {stack({given, 2 * given})})[0], stack({want, plain(2 * matrix)})), here);
}

TEST(NamedGradients, PaddingHasNoEffect) {
  using T = const Tensor&;
  using X = const Tiled&;
  expect_same([](X x) { return transpose<Row, pad(Col, 5)>(x).tensor(); }, [](T t) { return t; });
  expect_same([](X x) { return log(x).tensor(); }, [](T t) { return log(t).t(); });
  expect_same([](X x) { return (1 / x).tensor(); }, [](T t) { return 1 / t.t(); });
  expect_same([](X x) { return (x * max<Col>(x)).tensor(); }, [](T t) { return t.t() * t.max(1); });
  expect_same([](X x) { return (mean<Col>(x) / x).tensor(); }, [](T t) { return t.mean(1, true) / t; });
  expect_same([](X x) { return softmax<Col>(x).tensor(); }, [](T t) { return softmax(t, 1).t(); });
  expect_same([](X x) { return contract<Col>(x, x).tensor(); }, [](T t) { return (t * t).sum(1); });
  expect_same([](X x) { return reshape<Side, Row, Lane>(x).tensor(); },
              [](T t) {
                return t.view({2, 2, 2}).transpose(0, 1);
              });
  expect_same([](X x) { return sum_broadcast_to<Side, Row>(x).tensor(); }, [](T t) { return t.sum(1).expand({2, 2}); });
  expect_same([](X x) { return gather<Col>(x, Places::full(3, Batch(2))).tensor(); },
              [](T t) {
                return t.select(1, 3).expand({2, 2});
              });
  expect_same([](X x) { return tile<Row, Batch>(x, 1, Batch(1)).tensor(); }, [](T t) { return t.narrow(0, 1, 1).t(); });
}

TEST(NamedGradients, PassThroughWrites) {
  expect_same(
      [](const Tiled& x) {
        Tiled y = x.clone();
        y *= y;
        y /= 2;
        return y.tensor();
      },
      [](const Tensor& t) { return (t * t / 2).t(); });
  expect_same(
      [](const Tiled& x) {
        Tiled y = x.clone();
        scatter<Col>(y, sum<Col>(x), Named<int>::full(3));
        return y.tensor();
      },
      [](const Tensor& t) {
        return cat({t.narrow(1, 0, 3), t.sum(1, true)}, 1).t();
      });
}

TEST(NamedTransforms, EachExampleHasItsOwnPlaces) {
  const auto pick = [](const std::vector<Tensor>& places) {
    return std::vector{gather<Col>(one_to_eight(), Places(places[0])).tensor()};
  };
  const Tensor picked = func::flat::vmap(pick, {tensor({{0}, {3}}, {int32})})[0];
  expect(picked.to_vector<float>() == Floats{1, 5, 4, 8});
  EXPECT_THROW(static_cast<void>(func::flat::vmap(pick, {tensor({{0}, {4}}, {int32})})), IndexError);
}

TEST(NamedTransforms, ACallableRefusesATangent) {
  const auto twice = [](const std::vector<Tensor>& x) {
    return std::vector{map(Matrix(x[0]), [](float value) { return 2 * value; }).tensor()};
  };
  const Tensor x = ones({2, 4}).cpu();  // where callables run
  EXPECT_THROW(static_cast<void>(func::flat::jvp(twice, {x}, {x})), AutogradError);
}

TEST(NamedGradients, UndefinedElementsHaveNoEffect) {
  auto x = Named<float, Row>::from_buffer({2, 4}).requires_grad_();
  auto holes = Named<Maybe, Side, Row>::from_buffer({1, 2, 0, NAN});
  tile<Side, Batch>(holes.defined().view_mut(), 1, Batch(1)).fill(false);
  sum<Row, Side>((x / holes).value_or(0)).backward();
  expect(x.grad().to_vector() == Floats{1, 0.5});
  x.tensor().zero_grad();
  sum<Side>(contract<Row>(x, holes).value_or(0)).backward();
  expect(x.grad().to_vector() == Floats{1, 2});
}

TEST(NamedGradients, SurviveWritesToOptionalElements) {
  using Vector = Named<float, Row>;
  using Optional = Named<Maybe, Row>;
  const auto gradient = [](const std::function<Optional(Optional, const Vector&)>& f) {
    const Vector x = Vector::from_buffer({2, 4}).requires_grad_();
    Optional operand = x.as_optional();
    Optional result = f(operand, x);
    const Vector values = result.value_or(0);
    operand.fill(std::nullopt);
    result.defined().fill(false);
    sum<Row>(values).backward();
    return x.grad().to_vector();
  };
  expect(gradient([](Optional y, const Vector&) { return y *= 2; }) == Floats{2, 2});
  expect(gradient([](const Optional& y, const Vector&) { return -y; }) == Floats{-1, -1});
  expect(gradient([](const Optional& y, const Vector& x) { return (y * x) += x; }) == Floats{5, 9});
  expect(gradient([](const Optional& y, const Vector&) { return softmax<Row>(y * 0); }) == Floats{0, 0});
  expect(gradient([](const Optional& y, const Vector&) { return contract<>(y, y); }) == Floats{4, 8});
}

TEST(NamedGradients, AnInfinityThatFeedsOnlyUndefinedResultsHasNoEffect) {
  const auto x = Named<float, Row>::from_buffer({2, 4}).requires_grad_();
  const auto holes = Named<Maybe, Side, Row>::from_buffer({1, 2, INFINITY, {}});
  sum<Side>(contract<Row>(x, holes).value_or(0)).backward();
  expect(x.grad().to_vector() == Floats{1, 2});

  x.tensor().zero_grad();
  auto partial = x.as_optional();
  partial.defined().set(false, Row(1));
  contract<Row>(partial, Named<float, Row>::full(INFINITY)).value_or(0).backward();
  expect(x.grad().to_vector() == Floats{0, 0});
}

TEST(NamedGradients, AParameterOfAnyLayoutCanBeTrained) {
  Tiled w = Tiled::from_fn([](std::int64_t col, std::int64_t row) { return col + row; });
  w.requires_grad_();
  expect(!w.grad().tensor().defined());
  sum<Row, Col>(w * w).backward();
  expect(w.grad().to_vector() == (2 * w).to_vector());
  expect(!w.detach().physical().requires_grad());
  EXPECT_ERROR(AutogradError, w -= w.grad());
  const NoGrad guard;
  w -= 0.5 * w.grad();
  expect(w.to_vector() == Floats(8, 0));
}

}  // namespace
}  // namespace plait::test
