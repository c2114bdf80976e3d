// What is fused, checked by counting, on the device under test.

#include <gtest/gtest.h>

#include "backends/registry.hpp"
#include "fusion/pinned.hpp"
#include "fusion/support.hpp"

namespace plait::test {
namespace {

class Passes : public testing::Test {
  Settings settings_{true};
};

Tensor gelu(const Tensor& x) { return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))); }

TEST_F(Passes, AChainIsOnePass) {
  const Tensor x = wholes();
  const auto used = count([&] { eval(gelu(x)); });
  EXPECT_EQ(used.programs, 1);
  EXPECT_EQ(used.operations, 9);
}

TEST_F(Passes, WithoutFusionEachOperationIsAPass) {
  const Settings unfused(false);
  const Tensor x = wholes();
  EXPECT_EQ(count([&] { eval(gelu(x)); }).programs, 9);
}

TEST_F(Passes, BroadcastsStridesCastsAndConstantsJoinTheChain) {
  const Tensor grid = wholes(300 * 200).view({300, 200});
  const Tensor row = wholes(300);
  Tensor y;
  EXPECT_EQ(count([&] {
              eval(y = where(grid.t() > row, ones({200, 300}), row).to(int32).unsqueeze(0) * 2);
            }).programs,
            1);
  EXPECT_TRUE(
      holds(y, [](int64_t i) { return whole(i % 300 * 200 + i / 300) > whole(i % 300) ? 2 : 2 * whole(i % 300); }));
}

TEST_F(Passes, AReshapeOfDenseOperandsDoesNotEndTheChain) {
  const Tensor x = wholes(300 * 200);
  const Tensor row = wholes(200);
  Tensor y;
  EXPECT_EQ(count([&] { eval(y = (x * 2).view({300, 200}) + row); }).programs, 1);
  EXPECT_TRUE(holds(y, [](int64_t i) { return whole(i) * 2 + whole(i % 200); }));
}

TEST_F(Passes, AResultLiesInTheOrderOfItsOperands) {
  for (const int64_t rows : {3, 300}) {
    const Tensor x = wholes(rows * 20 * 7).view({rows, 20, 7}).permute({2, 0, 1});
    const Tensor channels = wholes(7).view({7, 1, 1});
    const Shape& own = x.strides();
    const Shape row_major{rows * 20, 20, 1};
    EXPECT_EQ(gelu(x).strides(), own);
    EXPECT_EQ((channels * x).to(int32).strides(), own);
    EXPECT_EQ((ones({rows, 20, 7}).permute({2, 0, 1}) * 2).strides(), own);
    EXPECT_EQ((-x(all, all, slice({}, {}, -2))).strides(), (Shape{1, 70, 7}));
    for (const Tensor& y : {x + x.contiguous(), x + wholes(7 * 20).view({7, 1, 20}), x.clone(), zeros_like(x),
                            x > x.contiguous(), lerp(x, x.contiguous(), 0.75), x.flip(1), x.cpu().to(x.device())})
      EXPECT_EQ(y.strides(), own);
    for (const Tensor& y : {x.contiguous() + x, softmax(x, 0)}) EXPECT_EQ(y.strides(), row_major);
    EXPECT_TRUE(holds(channels * x, [&](int64_t i) {
      return whole(i / (rows * 20)) * whole(i % (rows * 20) * 7 + i / (rows * 20));
    }));
  }
}

TEST_F(Passes, ATransposedResultJoinsChainsWritesAndReductions) {
  const Tensor grid = wholes(200 * 200).view({200, 200});
  const Tensor target = wholes(200 * 200).view({200, 200}).t();
  const auto flipped = [](int64_t i) { return whole(i % 200 * 200 + i / 200); };
  Tensor y;
  EXPECT_EQ(count([&] { eval(y = (grid.t() * 2 + 1) + grid); }).programs, 1);
  EXPECT_TRUE(holds(y, [&](int64_t i) { return flipped(i) * 2 + 1 + whole(i); }));
  EXPECT_EQ(count([&] { eval(y = (grid.t() * 2).reshape({-1})); }).programs, 1);
  EXPECT_TRUE(holds(y, [&](int64_t i) { return flipped(i) * 2; }));
  EXPECT_EQ(count([&] { (void)(grid.t() * 2).amax(0); }).programs, 1);
  EXPECT_EQ(count([&] { target += grid.t() * 2; }).programs, 1);
  EXPECT_TRUE(holds(target, [&](int64_t i) { return flipped(i) * 3; }));
  // Turned back, it is all of its storage in order, but not in the order of the work that fills it.
  EXPECT_TRUE(holds((grid.t() * 2).t() + grid, [](int64_t i) { return whole(i) * 3; }));
}

TEST_F(Passes, APermutedChainIsReducedInTheOrderOfItsMemory) {
  const Tensor block = wholes(5 * 31 * 9 * 13).view({5, 1, 31, 9, 13});
  for (const Dims& order : {Dims{4, 3, 2, 1, 0}, Dims{0, 4, 1, 2, 3}, Dims{2, 0, 1, 4, 3}}) {
    const Tensor x = block.permute(order);
    const Tensor copy = x.contiguous();
    eval(copy);
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{2}, Dims{4}, Dims{1, 3}, Dims{0, 2, 4}}) {
      EXPECT_TRUE((x * 2).sum(dims).is_contiguous());
      EXPECT_TRUE(equal((x * 2).sum(dims), copy.sum(dims) * 2));
      EXPECT_TRUE(equal(x.amin(dims, true), copy.amin(dims, true)));
    }
    EXPECT_TRUE(equal(x.argmax(), copy.argmax()));
    for (int64_t d = 0; d < x.ndim(); ++d) EXPECT_TRUE(equal((-x).argmax(d), copy.argmin(d)));
  }
}

TEST_F(Passes, ARecordedReluInPlaceSavesItsTargetAndNoCopy) {
  const Tensor x = wholes().requires_grad_();
  const Tensor y = x * 2;
  y.relu_();
  y.sum().backward({}, {.retain_graph = true});
  EXPECT_TRUE(holds(x.grad(), [](int64_t i) { return whole(i) > 0 ? 2 : 0; }));
  y.add_(1);
  EXPECT_THROW(y.sum().backward(), AutogradError);
}

TEST_F(Passes, AReductionConsumesItsChain) {
  const Tensor x = wholes();
  EXPECT_EQ(count([&] { (void)sum(gelu(x) * x); }).programs, 1);
}

TEST_F(Passes, AnUpdateInPlaceIsOnePass) {
  const Tensor w = wholes();
  const Tensor g = wholes();
  EXPECT_EQ(count([&] { w -= 0.5 * g; }).programs, 1);
  EXPECT_EQ(count([&] { w.lerp_(g * g, 0.25); }).programs, 1);
  EXPECT_TRUE(holds(w, [](int64_t i) { return 0.375F * whole(i) + 0.25F * whole(i) * whole(i); }));
}

TEST_F(Passes, RandomNumbersJoinTheChain) {
  const Tensor x = wholes();
  EXPECT_EQ(count([&] { eval(where(rand_like(x) < 0.1, 0, x / 0.9) + randn_like(x)); }).programs, 1);
}

TEST_F(Passes, ASummaryComputesNothing) {
  const Tensor y = wholes() + 1;
  EXPECT_NE(y.summary().find("300007"), std::string::npos);
  EXPECT_TRUE(is_pending(y));
}

TEST_F(Passes, AChainWhoseSharedPartsWereStoredSinceStillRuns) {
  // Storing each term turns a chain with one input into one with more than a Program takes.
  const Tensor x = wholes();
  std::vector<Tensor> terms;
  Tensor total = x;
  for (int i = 0; i < 40; ++i) total = total + terms.emplace_back(-x);
  ASSERT_TRUE(is_pending(total));
  eval(terms);
  EXPECT_TRUE(holds(total, [](int64_t i) { return -39 * whole(i); }));
}

TEST_F(Passes, ATrainingLoopStaysOnItsDeviceAndStopsCompiling) {
  manual_seed(0);
  const std::vector<Tensor> parameters{(randn({32, 48}) * 0.2).requires_grad_(), zeros({48}).requires_grad_(),
                                       (randn({48, 4}) * 0.2).requires_grad_()};
  const auto step = [&](int64_t batch, double rate) {
    const Tensor x = randn({batch, 32});
    const Tensor logits = relu(x.matmul(parameters[0]) + parameters[1]).matmul(parameters[2]);
    Tensor loss = cross_entropy(logits, x.narrow(1, 0, 4).argmax(1));
    loss.backward();
    const NoGrad guard;
    for (const Tensor& p : parameters) {
      p -= rate * p.grad();
      p.zero_grad();
    }
    return loss;
  };
  const Tensor first = step(64, 0.5);
  step(64, 0.5);
  const Backend& backend = backend_of(first.device());
  const int64_t built = backend.kernels_built();
  Tensor last;
  const auto used = count([&] {
    for (int i = 0; i < 60; ++i) last = step(3 + i * i, 0.5 - 0.001 * i);
  });
  EXPECT_EQ(used.downloads, 0);
  EXPECT_EQ(backend.kernels_built(), built);
  EXPECT_LT(last.item<float>(), first.item<float>() / 2);
}

TEST(Pinned, ADeviceThatRunsOutIsAskedAgainOncePendingWorkIsSettled) {
  const Settings settings(true);
  const Device device = get_default_device();
  if (device.is_cpu()) GTEST_SKIP() << "the CPU's allocator does that itself";
  const Tensor sum = wholes() + wholes();
  const auto needs_room = [&] {
    if (is_pending(sum)) throw StorageError("full");
    return 1;
  };
  ASSERT_TRUE(is_pending(sum));
  EXPECT_EQ(fusion::making_room(device, needs_room), 1);
  EXPECT_THROW(fusion::making_room(device, [] { throw StorageError("full"); }), StorageError);
}

TEST(Pinned, AListOfSumsIsBoundedOnAnyDevice) {
  const Settings settings(true);
  std::vector<Tensor> sums(30);
  for (Tensor& sum : sums) sum = wholes() + wholes() + wholes();
  EXPECT_FALSE(is_pending(sums.front()));
  EXPECT_TRUE(is_pending(sums.back()));
  for (const Tensor& sum : sums) EXPECT_TRUE(holds(sum, [](int64_t i) { return 3 * whole(i); }));
}

}  // namespace
}  // namespace plait::test
