// Children that are forked while other threads are in the middle of their work.

#include <atomic>
#include <chrono>
#include <thread>

#include <gtest/gtest.h>

#include <plait/autograd.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>

#include "process/child.hpp"
#include "process/service.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using Job = std::function<void(int round)>;

/// Repeats each job on a thread of its own while it lives.
class Background {
 public:
  explicit Background(const std::vector<Job>& jobs) {
    for (const Job& job : jobs)
      threads_.emplace_back([job](const std::stop_token& stop) {
        for (int round = 0; !stop.stop_requested(); ++round) job(round);
      });
  }

 private:
  std::vector<std::jthread> threads_;
};

/// Calls `f(round)` at least `least` times, and until the test's time is up or it has failed.
void repeat(int least, const Job& f) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(test_seconds(0.1));
  for (int round = 0; (round < least || std::chrono::steady_clock::now() < end) && !testing::Test::HasFailure();
       ++round)
    f(round);
}

TEST(Fork, AChildServesWithFlatMemory) {
  const Service service;
  const double seconds = test_seconds(0.1);
  const std::jthread others(
      [&] { repeat_on_threads(3, 0.1, [&](int thread, int round) { EXPECT_TRUE(service.answers(thread + round)); }); });
  EXPECT_TRUE(service.answers(6));
  EXPECT_TRUE(passes_in_child([&] { expect_flat_memory_while_serving(service, seconds); }, seconds));
}

TEST(Fork, AChildCanDoWhatOtherThreadsWereDoing) {
  const Service service;
  const Tensor x = ones({100'000});
  const Tensor leaf = ones({1'000'000}, {.requires_grad = true});
  const Tensor retained = leaf + 1;
  retained.retain_grad();
  const std::vector<Job> jobs = {[&](int round) { EXPECT_TRUE(service.answers(round)); },
                                 [&](int) { leaf.sum().backward(); },
                                 [&](int) { retained.sum().backward({}, {.retain_graph = true}); },
                                 [&](int round) {
                                   set_num_threads(2 + round % 3);
                                   empty_cache();
                                   EXPECT_LT(rand_like(x).max().item<float>(), 1);
                                 },
                                 // Each new chain has a loop generated for it.
                                 [&](int round) {
                                   Tensor y = x;
                                   for (int bit = 0; bit < 12; ++bit) y = (round >> bit & 1) != 0 ? y * x : y / x;
                                   EXPECT_EQ(y.min().item<float>(), 1);
                                 }};
  const Background others(jobs);
  repeat(4, [&](int round) {
    EXPECT_TRUE(passes_in_child([&] {
      for (const Job& job : jobs) job(round);
    }));
  });
}

TEST(Fork, AChildHasAPendingValueWhoseInputWasBeingOverwritten) {
  repeat(8, [](int round) {
    const Tensor x = ones({2'000'000});
    eval(x);
    const Tensor doubled = x * 2;
    const std::jthread writer([&] { x.add_(doubled); });
    usleep(round % 8 * 150);
    EXPECT_TRUE(passes_in_child([&] { EXPECT_EQ(doubled.max().item<float>(), 2); }));
  });
}

TEST(Fork, AChildIsRefusedTheDevicesOfItsParent) {
  for (const Device device : devices()) {
    if (device.is_cpu()) continue;
    Tensor x = ones({1000}, {.device = device});
    EXPECT_EQ(x.cumsum(0).max().item<float>(), 1000);
    EXPECT_TRUE(passes_in_child([&] {
      EXPECT_ERROR(DeviceError, x.sum().item<float>(), "forked");
      EXPECT_EQ(devices().size(), 1);
      x = Tensor();
      empty_cache();
    }));
    EXPECT_EQ(x.sum().item<float>(), 1000);
  }
}

TEST(Fork, AChildCanStartWhatAnotherThreadWasStarting) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a fresh process, in which nothing has been used yet
  const std::function<void()> first_uses[] = {[] { EXPECT_EQ((ones({3}) + 1).sum().item<float>(), 6); },
                                              [] { manual_seed(1); }, [] { eval(ones({10'000})); }, empty_cache};
  const auto race_each = [&] {
    repeat(20, [&](int round) {
      EXPECT_TRUE(passes_in_child([&] {
        const auto& first_use = first_uses[round % std::size(first_uses)];
        std::atomic<bool> is_starting = false;
        const std::jthread other([&] {
          is_starting = true;
          first_use();
        });
        while (!is_starting) std::this_thread::yield();
        EXPECT_TRUE(passes_in_child(first_use));
      }));
    });
    _exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(race_each(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace plait::test
