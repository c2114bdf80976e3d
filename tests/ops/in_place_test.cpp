// What all writes have in common. Each operation's own in-place form is checked beside the operation.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

TEST(InPlace, CopyFillAndZeroMatchTheReference) {
  const auto check_write = [](const char* name, const std::vector<Argument>& arguments, const Operation& write,
                              Approx (*element)(const Reals&)) {
    const auto on_a_copy = [&](Tensors x) {
      x[0] = x[0].clone();
      return write(x);
    };
    check({name, arguments, on_a_copy, [&](Ref x) { return elementwise(x[0].dtype, x, element); }, write});
  };
  const auto second = [](const Reals& e) -> Approx { return e[1]; };
  const auto copy = [](In x) { return x[0].copy_(x[1]); };
  check_write("copy_", {{{}}, {{}}}, copy, second);
  for (const int64_t n : kLengths) {
    check_write("copy_", {{{2, n, 4}}, {{n, 1}}}, copy, second);
    check_write(
        "fill_", {{{2, n, 4}}, {{}}}, [](In x) { return x[0].fill_(x[1]); }, second);
    check_write(
        "zero_", {{{2, n, 4}}}, [](In x) { return x[0].zero_(); }, [](const Reals&) -> Approx { return 0; });
  }
}

TEST(InPlace, AnOverlappingWriteReadsTheSourceAsItWas) {
  struct Row {
    void (*write)(const Tensor& m);
    Real (*element)(const Values& m, int64_t i, int64_t j);
  };
#define ROW(write, element)                                                                       \
  {                                                                                               \
    [](const Tensor& m) { write; }, [](const Values& m, int64_t i, int64_t j) { return element; } \
  }
  const Row rows[] = {
      ROW(m -= m.t(), m.at({i, j}) - m.at({j, i})),
      ROW(m *= m[1], m.at({i, j}) * m.at({1, j})),
      ROW(m += m(0, 0), m.at({i, j}) + m.at({0, 0})),
      ROW(m.fill_(m(1, 2)), 0 * m.at({i, j}) + m.at({1, 2})),
      ROW(m.addcmul_(m, m.t()), m.at({i, j}) * (1 + m.at({j, i}))),
      ROW(m.copy_(m[slice({}, {}, -1)]), m.at({m.shape[0] - 1 - i, j})),
      ROW(m(all, slice(1)) = m(all, slice(0, -1)), m.at({i, j > 0 ? j - 1 : 0})),
      ROW(m[slice(1)] += m[slice(0, -1)], m.at({i, j}) + (i > 0 ? m.at({i - 1, j}) : 0)),
      ROW(m[arange(m.size(0)).flip(0)] = m, m.at({m.shape[0] - 1 - i, j})),
      ROW(m.index_add_(0, arange(m.size(0)), m.t()), m.at({i, j}) + m.at({j, i})),
      ROW(m.masked_fill_(m.t() > 0, 9), m.at({j, i}) > 0 ? 9 : m.at({i, j})),
  };
  Rng rng;
  for (const int64_t side : {3, 23, 97, 551}) {
    const Values before = draw(rng, float32, {side, side}, {-40, 40, Domain::Pick::whole});
    for (const Row& row : rows) {
      SCOPED_TRACE("row " + std::to_string(&row - rows) + ", side " + std::to_string(side));
      const Tensor m = to_tensor(before);
      row.write(m);
      expect_values(m, tabulate(float32, m.shape(), [&](const Shape& i) { return row.element(before, i[0], i[1]); }));
    }
  }
}

TEST(InPlace, GradientsFlowThroughOverlappingWritesAndOlderViews) {
  Rng rng;
  const std::vector<Values> inputs = {draw(rng, float64, {3, 3}), draw(rng, float64, {3})};
#define WRITES(...)          \
  [](In x) -> Tensor {       \
    Tensor m = x[0].clone(); \
    __VA_ARGS__;             \
  }
  const Operation programs[] = {
    WRITES(return m.mul_(m)),
    WRITES(return m.add_(m.t())),
    WRITES(m[0] *= m[1].clone(); m(all, 1) = x[1].sin(); return m),
    WRITES(const Tensor column = m(all, 2); m *= x[1]; return column * column),
    WRITES(Tensor flat = m.view({-1}); m.diagonal().exp_(); return flat),
    WRITES(m.t()[slice({}, {}, -2)][1].copy_(x[1]); return m.square()),
    WRITES(m.unbind(1)[2].mul_(x[1]); return m),
    WRITES(m[m > 0] *= 3; return m.square()),
    WRITES(const Tensor plain = zeros_like(m); plain[1] = x[1]; plain += m; return plain.square()),
  };
  for (const Operation& program : programs) EXPECT_EQ(gradient_difference(program, inputs), "") << &program - programs;
}

TEST(InPlace, ComputesInThePromotedDTypeAndKeepsItsOwn) {
  expect_values(tensor({1.}, {.dtype = float16}).mul_(tensor({0x1p-12}, {.dtype = float64})),
                {float16, {1}, {0x1p-12}});
  expect_values(tensor({0x1p-12}, {.dtype = float16}).mul_(tensor({0x1p20})), {float16, {1}, {256}});
  expect_values(tensor({100}, {.dtype = int8}).floor_divide_(tensor({300})), {int8, {1}, {0}});
  expect_values(tensor({1.5, 3.}).lt_(2), {float32, {2}, {1, 0}});
  expect_values(zeros({2}, {.dtype = int16}).copy_(tensor({-1.9, 2.9})), {int16, {2}, {-1, 2}});
}

TEST(InPlace, AWriteThatIsRefusedChangesNothing) {
  const Tensor x = arange(3);
  EXPECT_ERROR(TypeError, x += 0.5, "add", "int64", "float32");
  EXPECT_ERROR(TypeError, x /= 2, "div", "int64");
  EXPECT_ERROR(ShapeError, x += x.expand({2, 3}), "add", "[3]", "[2, 3]");
  EXPECT_ERROR(ShapeError, x.copy_(ones({2})), "copy_", "[3]", "[2]");
  EXPECT_ERROR(DimensionError, x.fill_(x), "fill_");
  EXPECT_ERROR(ValueError, x.fill_(kNaN), "fill_", "int64");
  EXPECT_ERROR(ValueError, x.to(uint8).fill_(256), "fill_", "256", "uint8");
  EXPECT_ERROR(ValueError, x.expand({2, 3}) += 1, "add", "clone");
  expect_elements(x, {0, 1, 2});
}

TEST(InPlace, ALeafThatNeedsAGradientIsWrittenOnlyUnderNoGrad) {
  const Tensor w = ones({2}, {.requires_grad = true});
  EXPECT_ERROR(AutogradError, w += 1, "add");
  EXPECT_ERROR(AutogradError, w[0] = 1);
  EXPECT_ERROR(AutogradError, w[w > 0] = 3);
  EXPECT_ERROR(AutogradError, w.uniform_(), "uniform_");
  {
    const NoGrad guard;
    w[0] -= 0.5;
  }
  expect_elements(w, {0.5, 1});
  expect(w.is_leaf() && w.requires_grad());
}

}  // namespace
}  // namespace plait::test
