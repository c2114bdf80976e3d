#include <cmath>
#include <thread>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "autograd/leaf.hpp"

namespace plait {
namespace {

using test::leaf;
using Values = std::vector<float>;

Values values(const Tensor& x) { return x.to_vector<float>(); }

template <class F>
std::string autograd_error(const F& work) {
  try {
    work();
  } catch (const AutogradError& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_AUTOGRAD_ERROR(statement, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, autograd_error([&] { statement; }))

TEST(Backward, AddsUpOverPathsAndPasses) {
  const Tensor x = leaf({2, -5});
  EXPECT_FALSE(x.grad().defined());
  const Tensor y = x * x;
  (y + y * x).sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{16, 65}));
  (x * 3).backward();
  EXPECT_EQ(values(x.grad()), (Values{19, 68}));
  x.zero_grad();
  (x * 3).backward(tensor({1.f, 10.f}));
  EXPECT_EQ(values(x.grad()), (Values{3, 30}));
}

TEST(Backward, GivesEachLeafAGradientOfItsOwn) {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor start = ones({2});
  (a + b).backward(start);
  a.grad() *= 5;
  EXPECT_EQ(values(b.grad()), (Values{1, 1}));
  EXPECT_EQ(values(start), (Values{1, 1}));
  a.zero_grad();
  a.sum().backward();
  a.grad()[0] = 7;
  EXPECT_EQ(values(a.grad()), (Values{7, 1}));
}

TEST(Backward, MayStartFromAGradientThatItAddsTo) {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  for (const Tensor& own : {a, b}) {
    for (const bool through_hook : {false, true}) {
      for (const Tensor& x : {a, b}) x.set_grad(ones({2}));
      const Tensor y = a + b;
      if (through_hook) y.register_hook([&](const Tensor&) { return own.grad(); });
      y.backward(own.grad());
      EXPECT_EQ(values(cat({a.grad(), b.grad()})), (Values{2, 2, 2, 2}));
    }
  }
}

TEST(Backward, NeedsARetainedGraphToRunAgain) {
  const Tensor x = leaf({2, -5});
  const Tensor loss = (x * x).sum();
  loss.backward({.retain_graph = true});
  loss.backward();
  EXPECT_AUTOGRAD_ERROR(loss.backward(), "retain_graph");
  EXPECT_EQ(values(x.grad()), (Values{8, -20}));
}

TEST(Backward, FreesSavedValuesAsItGoes) {
  Values memory{3, 4};
  bool freed = false;
  const Tensor x = tensor({1.f, 2.f}, {.device = "cpu", .requires_grad = true});
  const Tensor middle = x + 1;
  const Tensor loss = middle * from_blob(memory.data(), {2}, {.deleter = [&](void*) { freed = true; }});
  bool freed_by_then = false;
  middle.register_hook([&](const Tensor&) {
    freed_by_then = freed;
    return Tensor();
  });
  EXPECT_FALSE(freed);
  loss.backward();
  EXPECT_TRUE(freed_by_then);
}

TEST(Backward, NamesTheOperationWhoseSavedValueWasOverwritten) {
  const Tensor y = leaf({1, 2}).exp();
  y[0] += 1;
  EXPECT_AUTOGRAD_ERROR(y.backward(), "exp");
  const Tensor index = tensor({0, 1});
  const Tensor picked = leaf({1, 2}).index_select(0, index);
  index.zero_();
  EXPECT_AUTOGRAD_ERROR(picked.backward(), "index_select");
}

TEST(Backward, RefusesWhatItCannotStartFrom) {
  EXPECT_AUTOGRAD_ERROR(ones({2}).backward(), "requires a gradient");
  EXPECT_THROW(leaf({1, 2}).backward(ones({3})), ShapeError);
  EXPECT_THROW(arange(3).requires_grad_(), TypeError);
  EXPECT_AUTOGRAD_ERROR((leaf({1}) * 2).requires_grad_(false), "detach");
  EXPECT_THROW(leaf({1, 2}).set_grad(ones({3})), ShapeError);
}

TEST(Backward, RunsAndFreesAChainOfAMillionOperations) {
  for (const bool differentiates : {true, false}) {
    const Tensor x = tensor({3.f, 4.f}, {.device = "cpu", .requires_grad = true});
    const Tensor minus_one = full_like(x, -1);
    Tensor y = x;
    for (int i = 0; i < 1'000'001; ++i) y = y * minus_one;
    EXPECT_EQ(values(y), (Values{-3, -4}));
    if (!differentiates) continue;
    y.sum().backward();
    EXPECT_EQ(values(x.grad()), (Values{-1, -1}));
  }
}

TEST(Backward, AddsToASharedLeafFromManyThreads) {
  const Tensor w = leaf({1, 2});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) (w * w).sum().backward();
      });
  }
  EXPECT_EQ(values(w.grad()), (Values{1600, 3200}));
}

TEST(Backward, AddsToARetainedGradientFromManyThreads) {
  for (const int64_t size : {2, 9000}) {
    const Tensor base = ones({size}, {.requires_grad = true}) * 1;
    const Tensor stale = base.view({1, size});
    base *= 2;
    base.retain_grad();
    {
      std::vector<std::jthread> threads(4);
      for (std::jthread& thread : threads)
        thread = std::jthread([&] {
          for (int i = 0; i < 200; ++i) (stale * stale).sum().backward({.retain_graph = true});
        });
    }
    EXPECT_EQ(values(base.grad()), Values(size, 3200));
  }
}

TEST(Backward, AddsTheGradientsOfSlicesWithoutChangingOneThatIsShared) {
  for (const int64_t width : {3, 9000}) {
    const Tensor x = zeros({4, width}, {.requires_grad = true});
    const Tensor y = zeros({4, width}, {.requires_grad = true});
    const Tensor parts =
        2 * x[1].sum() + 3 * x(slice({}, {}, -2)).sum() + 5 * x.unfold(0, 2, 1).sum() + 7 * x(slice(2, 2)).sum();
    // This is reached first, and gives both leaves one tensor.
    (parts + ((x + y) * ones({4, width})).sum()).backward();
    EXPECT_TRUE(equal(x.grad(), tensor({6., 16., 11., 9.}).unsqueeze(1).expand_as(x)));
    EXPECT_TRUE(equal(y.grad(), ones_like(y)));
  }
}

TEST(Backward, GoesThroughWritesToRowsWithoutChangingAGradientThatIsShared) {
  for (const int64_t width : {3, 9000}) {
    const Tensor x = zeros({3, width}, {.requires_grad = true});
    const Tensor other = zeros({3, width}, {.requires_grad = true});
    const Tensor row = zeros({width}, {.requires_grad = true});
    const Tensor y = x.clone();
    y[0] = 2 * row;
    y[1] = 3 * y[0];
    y[0] = 5 * row;
    ((y + other) * tensor({1., 10., 100.}).unsqueeze(1)).sum().backward();
    EXPECT_TRUE(equal(row.grad(), full({width}, 65.)));
    EXPECT_TRUE(equal(x.grad(), tensor({0., 0., 100.}).unsqueeze(1).expand_as(x)));
    EXPECT_TRUE(equal(other.grad(), tensor({1., 10., 100.}).unsqueeze(1).expand_as(x)));
  }
}

TEST(Recording, StopsAtNoGradAndDetach) {
  const Tensor x = leaf({1, 2});
  {
    const NoGrad off;
    EXPECT_FALSE((x * 2).requires_grad());
    EXPECT_FALSE(x[0].requires_grad());
    x -= 1;
    const EnableGrad on;
    EXPECT_TRUE((x * 2).requires_grad());
  }
  EXPECT_TRUE(x.is_leaf() && is_grad_enabled());
  (x * x.detach()).backward();
  EXPECT_EQ(values(x.grad()), (Values{0, 1}));
}

TEST(Recording, IsShownByGradFn) {
  const Tensor x = leaf({1, 2});
  const Tensor y = x.exp();
  const autograd::GradFn top = (y * x).grad_fn();
  EXPECT_FALSE(x.grad_fn());
  EXPECT_EQ(top.name(), "mul");
  EXPECT_EQ(top.next_functions(), (std::vector{y.grad_fn(), autograd::GradFn()}));
}

TEST(Grad, ReturnsGradientsOfLeavesAndIntermediatesAndChangesNone) {
  const Tensor x = leaf({1, 2});
  const Tensor other = leaf({5, 6});
  const Tensor y = x * x;
  const auto found = autograd::grad({y * other, y}, {x, y, x}, {.grad_outputs = {Tensor(), tensor({10.f, 20.f})}});
  EXPECT_EQ(values(found[0]), (Values{30, 104}));
  EXPECT_EQ(values(found[1]), (Values{15, 26}));
  EXPECT_EQ(values(found[2]), values(found[0]));
  EXPECT_FALSE(x.grad().defined() || other.grad().defined());
}

TEST(Grad, LeavesAloneWhatNoInputNeeds) {
  const Tensor x = leaf({1, 2});
  const Tensor w = leaf({3, 4});
  const Tensor side = w * w;
  EXPECT_EQ(values(autograd::grad({x * side}, {x})[0]), (Values{9, 16}));
  side.backward();
  EXPECT_EQ(values(w.grad()), (Values{6, 8}));
}

TEST(Grad, RefusesAnUnusedInputUnlessAllowed) {
  const Tensor x = leaf({1});
  const Tensor unused = leaf({1});
  EXPECT_AUTOGRAD_ERROR((void)autograd::grad({x + 1}, {x, unused}), "allow_unused");
  EXPECT_FALSE(autograd::grad({x + 1}, {x, unused}, {.allow_unused = true})[1].defined());
  EXPECT_AUTOGRAD_ERROR((void)autograd::grad({x + 1}, {ones({1})}), "does not require");
}

TEST(Grad, DifferentiatesToAnyOrder) {
  const Tensor x = leaf({2});
  Tensor y = x * x * x * x * x;
  for (const float expected : {80.f, 160.f, 240.f, 240.f, 120.f}) {
    y = autograd::grad({y}, {x}, {.create_graph = true})[0];
    EXPECT_EQ(y.item<float>(), expected);
  }
  x.pow(3).backward({.create_graph = true});
  EXPECT_EQ(autograd::grad({x.grad()}, {x})[0].item<float>(), 12);
  x.zero_grad();
}

TEST(Hooks, ReplaceAGradientUntilRemoved) {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * 2;
  y.retain_grad();
  const auto handle = y.register_hook([](const Tensor& g) { return g * 10; });
  x.register_hook([](const Tensor& g) { return g + 1; });
  (y + y).backward();
  EXPECT_EQ(values(y.grad()), (Values{20, 20}));
  EXPECT_EQ(values(x.grad()), (Values{41, 41}));
  handle.remove();
  x.zero_grad();
  y.backward();
  EXPECT_EQ(values(x.grad()), (Values{3, 3}));
}

TEST(Hooks, MayWriteToTheGradientThatTheyAreGiven) {
  const Tensor x = leaf({1, 2});
  const Tensor other = x * 1;
  const Tensor y = x * 1;
  y.register_hook([](const Tensor& g) { return g *= 2; });
  (y + other).backward();
  EXPECT_EQ(values(x.grad()), (Values{3, 3}));
  y.sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{5, 5}));
}

TEST(Writes, ReachEveryViewOfTheirBase) {
  const Tensor x = leaf({1, 2});
  const Tensor base = zeros({2, 3});
  const Tensor made_before = base.t()[1];
  base(0, slice(1)) = x * x;
  base[1] += x.sum();
  EXPECT_EQ(values(made_before), (Values{1, 3}));
  made_before.backward(tensor({10.f, 100.f}));
  EXPECT_EQ(values(x.grad()), (Values{120, 100}));
}

TEST(Writes, KeepARetainedGradientWithTheNewValue) {
  const Tensor y = leaf({1, 2}) * 1;
  y.retain_grad();
  y *= 3;
  y.backward();
  EXPECT_EQ(values(y.grad()), (Values{1, 1}));
}

TEST(Writes, AreRefusedWhereTheGradientWouldBeLost) {
  const Tensor x = leaf({1, 2});
  EXPECT_AUTOGRAD_ERROR(x += 1, "leaf");
  EXPECT_AUTOGRAD_ERROR(x[0] = 1, "leaf");
  EXPECT_AUTOGRAD_ERROR(ones({4}).view({2, 2}).requires_grad_()[0] = 1, "leaf");
  EXPECT_EQ(values(x), (Values{1, 2}));
  Tensor untracked;
  {
    const NoGrad guard;
    untracked = zeros({3}).narrow(0, 0, 2);
  }
  EXPECT_AUTOGRAD_ERROR(untracked += x, "NoGrad");
}

TEST(Writes, DoNotMakeAGraphKeepItselfAlive) {
  Values memory{3, 4};
  bool freed = false;
  {
    const Tensor y = from_blob(memory.data(), {2}, {.deleter = [&](void*) { freed = true; }});
    y += y * tensor({1.f, 2.f}, {.device = "cpu", .requires_grad = true});
    y[0] += y.exp()[1];
    y.retain_grad();
  }
  EXPECT_TRUE(freed);
}

}  // namespace
}  // namespace plait
