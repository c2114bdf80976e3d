// Users' own operations, with gradients of their own.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "autograd/leaf.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

struct ScaledCube : autograd::Function<ScaledCube> {
  static constexpr const char* name = "ScaledCube";
  static Tensor forward(autograd::Context& context, const Tensor& x, double factor) {
    context.save_for_backward({x});
    context.saved_data["factor"] = factor;
    return x * x * x * factor;
  }
  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& gradients) {
    const Tensor& x = context.saved_tensors()[0];
    return {gradients[0] * x * x * (3 * std::any_cast<double>(context.saved_data["factor"])), {}};
  }
};

/// Returns its argument and its square, but claims slopes of 7 and of the square itself.
struct TwoOutputs : autograd::Function<TwoOutputs> {
  static std::vector<Tensor> forward(autograd::Context& context, const Tensor& x, int gradients_returned) {
    const Tensor square = x * x;
    context.save_for_backward({square});
    context.saved_data["count"] = gradients_returned;
    return {x, square};
  }
  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& gradients) {
    EXPECT_TRUE(context.needs_input_grad(0) && !context.needs_input_grad(1));
    std::vector<Tensor> results(std::any_cast<int>(context.saved_data["count"]));
    results[0] = gradients[0] * 7 + gradients[1] * context.saved_tensors()[0];
    return results;
  }
};

/// Returns `exp(x)` twice on one storage, and works in place on its gradients.
struct ExpTwice : autograd::Function<ExpTwice> {
  static std::vector<Tensor> forward(autograd::Context& context, const Tensor& x) {
    const Tensor y = x.exp();
    const Tensor alias = y.view_as(y);
    context.save_for_backward({alias});
    return {y, alias};
  }
  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& gradients) {
    return {gradients[0].add_(gradients[1]).mul_(context.saved_tensors()[0])};
  }
};

TEST(Function, KeepsItsOutputsApart) {
  const Tensor x = leaf({0, 0});
  const std::vector<Tensor> outputs = ExpTwice::apply(x);
  outputs[0] *= 3;
  expect_elements(outputs[1], {1, 1});
  const Tensor slope = autograd::grad(outputs, {x}, {.create_graph = true})[0];
  expect_elements(slope, {4, 4});
  expect_elements(autograd::grad({slope}, {x})[0], {4, 4});
}

TEST(Function, MayWriteToTheGradientsThatItIsGiven) {
  const Tensor x = leaf({0, 0});
  const std::vector<Tensor> outputs = ExpTwice::apply(x);
  (outputs[0] + outputs[1] + x).backward();
  expect_elements(x.grad(), {3, 3});
}

TEST(Function, HasFirstAndSecondDerivatives) {
  const Tensor x = leaf({1, 2});
  const Tensor y = ScaledCube::apply(x, 2.0);
  EXPECT_EQ(y.grad_fn().name(), "ScaledCube");
  const Tensor slope = autograd::grad({y}, {x}, {.create_graph = true})[0];
  expect_elements(slope, {6, 24});
  expect_elements(autograd::grad({slope}, {x})[0], {12, 24});
  EXPECT_FALSE(ScaledCube::apply(x.detach(), 2.0).requires_grad());
}

TEST(Function, UsesItsOwnBackwardAndZerosForAnUnusedOutput) {
  const Tensor x = leaf({2, 3});
  TwoOutputs::apply(x, 2)[0].backward();
  expect_elements(x.grad(), {7, 7});
  EXPECT_TRUE(x.is_leaf());
  expect_elements(autograd::grad({TwoOutputs::apply(x, 2)[1]}, {x})[0], {4, 9});
}

struct Overwrites : autograd::Function<Overwrites> {
  static Tensor forward(autograd::Context&, const Tensor& x) { return x.mul_(2); }
  static std::vector<Tensor> backward(autograd::Context&, const std::vector<Tensor>& gradients) { return gradients; }
};

TEST(Function, MayNotWriteToAnArgumentThatRequiresAGradient) {
  EXPECT_ERROR(AutogradError, Overwrites::apply(leaf({1}) + 1), "clone");
  expect_elements(Overwrites::apply(ones({1})), {2});
}

TEST(Function, IsCheckedLikeAnyOperation) {
  const Tensor x = leaf({2, 3});
  EXPECT_ERROR(AutogradError, TwoOutputs::apply(x, 1)[0].backward(), "1 gradients for 2 arguments");
  EXPECT_ERROR(AutogradError, TwoOutputs::apply(x, 2)[1].add_(1).backward(), "overwritten");
}

/// Replaces `x` by `exp(x + shift)`, and saves that.
struct ExpInPlace : autograd::Function<ExpInPlace> {
  static Tensor forward(autograd::Context& context, const Tensor& x, const Tensor& shift) {
    context.mark_dirty({x});
    context.save_for_backward({x});
    return x.add_(shift).exp_();
  }
  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& gradients) {
    const Tensor slope = gradients[0] * context.saved_tensors()[0];
    return {slope, slope};
  }
};

TEST(Function, BecomesTheHistoryOfADirtyArgument) {
  const Tensor w = leaf({0, 0});
  const Tensor x = w * 3;
  EXPECT_TRUE(ExpInPlace::apply(x, zeros({})).is_same(x));
  const Tensor slope = autograd::grad({x}, {w}, {.create_graph = true})[0];
  expect_elements(slope, {3, 3});
  expect_elements(autograd::grad({slope}, {w})[0], {9, 9});

  const Tensor plain = zeros({2});
  ExpInPlace::apply(plain, w);
  expect_elements(autograd::grad({plain}, {w})[0], {1, 1});
}

TEST(Function, RewritesTheBaseOfADirtyView) {
  const Tensor w = leaf({0, 0, 5});
  const Tensor x = w * 2;
  ExpInPlace::apply(x.narrow(0, 0, 1), x.narrow(0, 1, 1));
  expect_elements(x, {1, 0, 10});
  x.backward(tensor({1.f, 10.f, 100.f}));
  expect_elements(w.grad(), {2, 22, 200});
}

TEST(Function, MayDirtyALeafOnlyWhenNothingIsRecorded) {
  const Tensor w = leaf({0});
  EXPECT_ERROR(AutogradError, ExpInPlace::apply(leaf({0}), w), "leaf");
  const NoGrad guard;
  EXPECT_TRUE(ExpInPlace::apply(w, zeros({})).is_same(w) && w.is_leaf());
  expect_elements(w, {1});
}

}  // namespace
}  // namespace plait::test
