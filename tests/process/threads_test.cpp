// Many threads on shared models, tensors and generators. PLAIT_TEST_SECONDS sets how long each test goes on.

#include <algorithm>
#include <atomic>
#include <barrier>
#include <mutex>
#include <thread>

#include <gtest/gtest.h>

#include <plait/autograd.hpp>
#include <plait/nn.hpp>
#include <plait/operators.hpp>
#include <plait/optim.hpp>
#include <plait/runtime.hpp>

#include "process/service.hpp"
#include "support/environment.hpp"

namespace plait::test {
namespace {

// Large enough to be deferred, and to be shared among the pool's threads.
constexpr int64_t kLarge = 70'000;

double seconds() { return test_seconds(0.1); }

TEST(Threads, ShareOneModel) {
  const Service service;
  repeat_on_threads(kClients, seconds(), [&](int thread, int round) { EXPECT_TRUE(service.answers(thread + round)); });
}

TEST(Threads, WorkWhileAnotherChangesThePoolAndEmptiesTheCache) {
  const Service service;
  repeat_on_threads(kClients, seconds(), [&](int thread, int round) {
    if (thread < 2) set_num_threads(1 + (thread + round) % 4);
    if (thread == 2) empty_cache();
    EXPECT_TRUE(service.answers(thread + round));
  });
}

/// The weights after a few steps, which follow from `seed` alone.
std::vector<float> train(int seed) {
  const Generator generator(seed);
  const nn::Sequential model(nn::Conv2d(2, 8, 3), nn::BatchNorm2d(8), nn::GELU(), nn::Flatten(), nn::Linear(800, 12));
  for (const Tensor& weights : model.parameters()) {
    const NoGrad unrecorded;
    weights.copy_(randn_like(weights, {.generator = generator}) * 0.1);
  }
  optim::AdamW optimizer(model.parameters());
  for (int step = 0; step < 3; ++step) {
    const Tensor images = rand({16, 2, 12, 12}, {.generator = generator});
    optimizer.zero_grad();
    nn::functional::cross_entropy(model(images), randint(12, {16}, {.generator = generator})).backward();
    optimizer.step();
  }
  return model.parameters()[0].detach().to_vector<float>();
}

TEST(Threads, TrainSeparateModels) {
  const std::vector<float> alone[] = {train(0), train(1), train(2)};
  ASSERT_NE(alone[0], alone[1]);
  repeat_on_threads(4, seconds(), [&](int thread, int round) {
    const int seed = (thread + round) % 3;
    EXPECT_EQ(train(seed), alone[seed]);
  });
}

TEST(Threads, AddTheirGradientsToSharedLeaves) {
  for (const int64_t size : {int64_t{4}, kLarge}) {
    const Tensor steps = arange(size, {.dtype = float64});
    const Tensor leaf = ones({size}, {.dtype = float64, .requires_grad = true});
    const Tensor doubled = leaf * 2;
    doubled.retain_grad();
    // The history of this view is rebuilt by whichever thread first uses it.
    const Tensor base = leaf.clone();
    const Tensor stale = base.view({size});
    base.mul_(3);
    std::atomic<long> hooked = 0;
    leaf.register_hook([&](const Tensor&) { return ++hooked, Tensor(); });

    const long passes = repeat_on_threads(kClients, seconds() / 2, [&](int, int) {
      ((leaf + doubled + stale) * steps).sum().backward({}, {.retain_graph = true});
    });
    EXPECT_EQ(hooked, passes);
    EXPECT_TRUE(equal(leaf.grad(), steps * 6 * passes));
    EXPECT_TRUE(equal(doubled.grad(), steps * passes));
  }
}

/// Has each of `kClients` threads call `use(thread)` at the same moment, again and again, with `renew` called between.
void race(const std::function<void()>& renew, const std::function<void(int)>& use) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds());
  bool is_over = false;
  std::barrier start(kClients, [&]() noexcept {
    is_over = std::chrono::steady_clock::now() > end;
    renew();
  });
  std::vector<std::jthread> threads;
  threads.reserve(kClients);
  for (int thread = 0; thread < kClients; ++thread)
    threads.emplace_back([&, thread] {
      do {
        start.arrive_and_wait();
        use(thread);
      } while (!is_over);
    });
}

TEST(Threads, ThatFreeOneGraphEachGetTheGradientOrAnError) {
  const Tensor leaf = full({kLarge}, 3.0, {.requires_grad = true});
  Tensor shared;
  race([&] { shared = (leaf + 1).square() * (leaf + 2); },
       [&](int) {
         try {
           EXPECT_EQ(autograd::grad({shared.sum()}, {leaf})[0].min().item<float>(), 56);
         } catch (const AutogradError& error) {
           EXPECT_NE(std::string(error.what()).find("retain_graph"), std::string::npos);
         }
       });
}

TEST(Threads, ReadOnePendingChainInEveryWay) {
  const Tensor steps = arange(kLarge, {.dtype = float64});
  constexpr double kSum = kLarge * (kLarge - 1) / 2.0;
  Tensor inner;
  Tensor outer;
  race(
      [&] {
        inner = steps * 2;
        outer = inner + steps;
      },
      [&](int thread) {
        const Tensor own = zeros_like(steps);
        switch (thread % 4) {
          case 0: EXPECT_EQ(outer.sum().item<double>(), 3 * kSum); break;
          case 1: EXPECT_EQ(inner.to_vector<double>().back(), 2 * (kLarge - 1)); break;
          case 2: EXPECT_EQ(own.add_(outer - inner).sum().item<double>(), kSum); break;
          default: EXPECT_EQ(matmul(outer, own + 1).item<double>(), 3 * kSum);
        }
      });
}

TEST(Threads, ThatShareAGeneratorDrawEachNumberOnce) {
  const Generator shared(5);
  const auto draw = [](const Generator& generator) {
    return rand({kLarge}, {.dtype = float64, .generator = generator}).sum().item<double>();
  };
  std::mutex mutex;
  std::vector<double> together;
  repeat_on_threads(kClients, seconds() / 2, [&](int, int) {
    const double drawn = draw(shared);
    const std::lock_guard lock(mutex);
    together.push_back(drawn);
  });
  const Generator own(5);
  std::vector<double> in_turn(together.size());
  std::ranges::generate(in_turn, [&] { return draw(own); });
  std::ranges::sort(together);
  std::ranges::sort(in_turn);
  EXPECT_EQ(together, in_turn);
  EXPECT_EQ(shared.get_state(), own.get_state());
}

TEST(Memory, StaysFlatWhileEightThreadsShareOneModel) { expect_flat_memory_while_serving(Service(), seconds()); }

}  // namespace
}  // namespace plait::test
