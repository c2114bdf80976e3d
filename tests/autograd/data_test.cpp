// Leaves that take other data, and passes with several outputs or chosen inputs.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "autograd/leaf.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

TEST(SetData, ChangesEveryHandleAndSparesOldViews) {
  const Tensor x = leaf({1, 2, 3});
  const std::vector<Tensor> handles{x};
  const Tensor old = x.detach();
  for (const int size : {20000, 2}) {
    x.set_data(full({size}, 4, {.dtype = float16}));
    x.zero_grad();
    (handles[0] * handles[0]).sum().backward();
    expect_filled(x.grad(), float16, {size}, 8);
  }
  expect_elements(old, {1, 2, 3});
  EXPECT_ERROR(TypeError, x.set_data(arange(3)), "floating");
  EXPECT_ERROR(AutogradError, (x * 2).set_data(old), "leaf");
}

TEST(SetData, PartsABaseFromItsViews) {
  const Tensor base = zeros({3});
  const Tensor view = base.narrow(0, 0, 2);
  base.set_data(ones({5}));
  const Tensor w = leaf({3, 4});
  view.copy_(w);
  expect(!base.requires_grad());
  (view * view).sum().backward();
  expect_elements(w.grad(), {6, 8});
}

TEST(SetData, IsNoticedByAnEarlierGraph) {
  const Tensor x = leaf({1, 2});
  const Tensor square = x * x;
  const Tensor shifted = x + 1;
  x.set_data(ones({3}));
  EXPECT_ERROR(AutogradError, square.backward(), "overwritten");
  EXPECT_ERROR(AutogradError, shifted.backward(), "another shape");
}

TEST(Backward, TakesSeveralOutputsAndChosenInputs) {
  const Tensor a = leaf({2});
  const Tensor b = leaf({5});
  const Tensor product = a * b;
  autograd::backward({product, product * a}, {.retain_graph = true, .inputs = {a, a, product}});
  expect_elements(a.grad(), {25});
  expect_elements(product.grad(), {3});
  expect(!b.grad().defined());
  autograd::backward({product}, {.grad_tensors = {tensor({10.f})}});
  expect_elements(b.grad(), {20});
  expect_elements(autograd::grad({a * 2}, {b}, {.materialize_grads = true})[0], {0});
}

TEST(ReadOnlyMemory, RefusesEveryWrite) {
  std::vector<float> memory{1, 2, 3};
  const Tensor x = from_blob(memory.data(), {3}, float32, {.read_only = true});
  EXPECT_ERROR(ValueError, x.add_(1), "read-only");
  EXPECT_ERROR(ValueError, x[0].zero_(), "read-only");
  EXPECT_ERROR(ValueError, x.index_put_({tensor({1}, {.device = "cpu"})}, 5), "read-only");
  EXPECT_ERROR(ValueError, x.data<float>(), "read-only");
  expect(x.data<const float>() == memory.data());
  expect_elements(x + 1, {2, 3, 4});
}

}  // namespace
}  // namespace plait::test
