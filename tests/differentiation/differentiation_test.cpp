#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using autograd::Context;
using autograd::gradcheck;
using autograd::gradgradcheck;
using autograd::functional::hessian;
using autograd::functional::jacobian;

Tensor variable(std::initializer_list<NestedList> values) {
  return tensor(values, {.dtype = float64, .requires_grad = true});
}

/// `x * x`, with whatever gradient it is told to have.
struct Square : autograd::Function<Square> {
  using Rule = Tensor (*)(const Tensor& g, const Tensor& x);
  static Tensor forward(Context& context, const Tensor& x, Rule rule) {
    context.save_for_backward({x});
    context.saved_data["rule"] = rule;
    return x * x;
  }
  static Tensors backward(Context& context, const Tensors& g) {
    return {std::any_cast<Rule>(context.saved_data["rule"])(g[0], context.saved_tensors()[0]), {}};
  }
};

autograd::TensorFunction square_of_last(Square::Rule rule) {
  return [rule](In x) { return Tensors{x[0].sum(), Square::apply(x.back(), rule)}; };
}

TEST(Gradcheck, AcceptsRightGradientsAndLeavesTheInputsAsTheyWere) {
  const Tensors x = {variable({{1., 2.}, {3., 4.}}).t(), Tensor(), tensor({1, 0}), variable({0.5, -1.})};
  const auto f = [](In x) { return Tensors{x[0].matmul(x[3]).sin()[x[2]], x[0].t(), x[0].argmax(), x[3].detach()}; };
  const NoGrad guard;
  expect(gradcheck(f, x) && gradgradcheck(f, x));
  expect_elements(x[0], {1, 3, 2, 4});
  expect(!x[3].grad().defined());
}

TEST(Gradcheck, ReachesInputsThatTheFunctionHoldsItself) {
  const Tensor weight = variable({1., 2.});
  expect(gradcheck([&](In) { return Tensors{weight.exp()}; }, {weight}));
  expect(gradcheck([](In x) { return Tensors{x[0] * x[1]}; }, {weight, weight}));
  expect(!gradcheck([&](In) { return Tensors{weight.detach().exp()}; }, {weight}, {.raise_exception = false}));
}

TEST(Gradcheck, NamesTheOutputTheInputAndTheElement) {
  const Tensors x = {variable({1.}), variable({{1., 2.}, {3., 1.}})};
  const auto f = square_of_last([](const Tensor& g, const Tensor& x) { return g * where(x == 3, 7, 2 * x); });
  EXPECT_ERROR(AutogradError, gradcheck(f, x), "gradcheck", "output 1 at [1, 0]", "input 1 at [1, 0]", "is 7", "but 6");
  expect_elements(x[1], {1, 2, 3, 1});
  expect(!gradcheck(f, x, {.raise_exception = false}));
  expect(gradcheck(f, x, {.atol = 1.01}) && gradcheck(f, x, {.rtol = 0.17}));
  expect(!gradcheck(f, x, {.rtol = 0.16, .raise_exception = false}));
}

TEST(Gradcheck, FindsSubtlerFaults) {
  const Tensors x = {variable({3.})};
  EXPECT_ERROR(AutogradError, gradcheck(square_of_last([](const Tensor&, const Tensor& x) { return 2 * x; }), x),
               "does not multiply");
  EXPECT_ERROR(AutogradError, gradcheck(square_of_last([](const Tensor& g, const Tensor&) { return g * kNaN; }), x),
               "nan");
  const auto noisy = square_of_last([](const Tensor& g, const Tensor& x) { return g * (2 * x + rand_like(x) * 1e-7); });
  EXPECT_ERROR(AutogradError, gradcheck(noisy, x), "nondet_tol");
  expect(gradcheck(noisy, x, {.nondet_tol = 1e-6}));

  const auto once = square_of_last([](const Tensor& g, const Tensor& x) { return g * 2 * x.detach(); });
  expect(gradcheck(once, x));
  EXPECT_ERROR(AutogradError, gradgradcheck(once, x), "gradgradcheck", "the gradient of input 0", "by input 0");
  const auto cut = square_of_last([](const Tensor& g, const Tensor& x) { return g.detach() * 2 * x; });
  EXPECT_ERROR(AutogradError, gradgradcheck(cut, x), "by grad_output 1");
  expect(gradgradcheck(cut, x, {tensor(1., {float64}), tensor({2.}, {float64})}));
}

TEST(Gradcheck, RestoresAnInputWhenTheFunctionThrows) {
  const Tensor x = variable({1.});
  EXPECT_ERROR(ShapeError, gradcheck([](In x) { return Tensors{x[0][x[0] >= 1]}; }, {x}), "gradcheck", "output 0");
  expect_elements(x, {1});
}

TEST(Gradcheck, RefusesBadArguments) {
  const auto f = [](In x) { return x; };
  EXPECT_ERROR(ValueError, gradcheck(f, {ones({2})}), "gradcheck", "requires_grad_");
  EXPECT_ERROR(ValueError, gradcheck(f, {variable({1.})}, {.eps = 0}), "gradcheck", "eps");
  EXPECT_ERROR(ValueError, gradcheck(f, {variable({1.}).expand({2})}), "input 0", "share memory");
  EXPECT_ERROR(ValueError, gradgradcheck(f, {variable({1.})}, {ones({1}), ones({1})}), "gradgradcheck", "2");
  EXPECT_ERROR(AutogradError, gradcheck(f, {tensor({100.}, {.requires_grad = true})}), "float64");
}

TEST(Jacobian, HasABlockForEachOutputAndInput) {
  const auto f = [](In x) { return Tensors{x[0].matmul(x[1]), x[1].square().sum(), x[1].narrow(0, 0, 0), ones({1})}; };
  const NoGrad guard;
  const auto blocks = jacobian(f, {tensor({{1., 2.}, {3., 4.}}), tensor({5., 6.})});
  expect_values(blocks[0][0], {float32, {2, 2, 2}, {5, 6, 0, 0, 0, 0, 5, 6}});
  expect_values(blocks[0][1], {float32, {2, 2}, {1, 2, 3, 4}});
  expect_filled(blocks[1][0], float32, {2, 2}, 0);
  expect_values(blocks[1][1], {float32, {2}, {10, 12}});
  expect_filled(blocks[2][0], float32, {0, 2, 2}, 0);
  expect_filled(blocks[3][1], float32, {1, 2}, 0);
  expect(!blocks[0][0].requires_grad());
}

TEST(Jacobian, CanBeDifferentiatedAndTellsOneTensorsTwoPlacesApart) {
  const Tensor x = variable({3.});
  const auto blocks = jacobian([](In x) { return Tensors{x[0].square() * x[1]}; }, {x, x}, {.create_graph = true});
  expect_elements(blocks[0][0], {18});
  expect_elements(blocks[0][1], {9});
  blocks[0][0].backward();
  expect_elements(x.grad(), {12});
}

TEST(Hessian, HasABlockForEachPairOfInputs) {
  const Tensors x = {variable({1., 2.}), variable({3.})};
  const auto f = [](In x) { return (x[0] * x[0] * x[0] * x[1]).sum(0, true); };
  const auto blocks = hessian(f, x);
  expect_values(blocks[0][0], {float64, {2, 2}, {18, 0, 0, 36}});
  expect_values(blocks[0][1], {float64, {2, 1}, {3, 12}});
  expect_values(blocks[1][0], {float64, {1, 2}, {3, 12}});
  expect_filled(blocks[1][1], float64, {1, 1}, 0);
  expect(!blocks[0][0].requires_grad());
  hessian(f, x, {.create_graph = true})[0][0].backward();
  expect_elements(x[0].grad(), {18, 18});
}

TEST(Jacobian, RefusesBadArguments) {
  const Tensors x = {ones({2}), ones({2})};
  const auto first = [](In x) { return Tensors{x[0] * 2}; };
  EXPECT_ERROR(AutogradError, jacobian(first, x, {.strict = true}), "jacobian", "output 0", "input 1");
  EXPECT_ERROR(AutogradError, jacobian(first, {x[0]}, {.create_graph = true, .strict = true}), "constant");
  EXPECT_ERROR(TypeError, jacobian(first, {arange(2)}), "jacobian", "int64");
  EXPECT_ERROR(ShapeError, hessian([](In x) { return x[0]; }, x), "hessian", "[2]");
  EXPECT_ERROR(AutogradError, hessian([](In x) { return x[0].sum(); }, x, {.strict = true}), "hessian", "input 0");
}

}  // namespace
}  // namespace plait::test
