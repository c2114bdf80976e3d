#include "runtime/threads.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "backends/cpu/partition.hpp"
#include "runtime/processors.hpp"
#include "runtime/thread_count.hpp"

namespace plait::cpu::test {
namespace {

/// Returns only if `count` tasks do run at the same time.
void meet(int count) {
  std::atomic<int> arrived{0};
  parallel_for(count, [&](std::size_t) {
    ++arrived;
    while (arrived < count) std::this_thread::yield();
  });
}

bool stays_on_this_thread() {
  std::atomic<int> here{0};
  parallel_for(50,
               [&, caller = std::this_thread::get_id()](std::size_t) { here += std::this_thread::get_id() == caller; });
  return here == 50;
}

/// Keeps the pool busy from another thread for as long as it lives.
class Occupant {
 public:
  Occupant() { inside_.wait(false); }
  ~Occupant() {
    done_ = true;
    done_.notify_all();
    thread_.join();
  }

 private:
  std::atomic<bool> inside_{false}, done_{false};
  std::thread thread_{[this] {
    parallel_for(2, [this](std::size_t) {
      inside_ = true;
      inside_.notify_all();
      done_.wait(false);
    });
  }};
};

TEST(Threads, EveryTaskRunsOnce) {
  for (const int threads : {1, 3}) {
    const Threads scope(threads);
    for (const int tasks : {0, 1, 2, 3, 1000}) {
      std::vector<int> runs(tasks);
      parallel_for(tasks, [&](std::size_t task) { ++runs[task]; });
      EXPECT_EQ(runs, std::vector<int>(tasks, 1));
    }
  }
}

TEST(Threads, RangesCoverEverythingAndNeverShareAWorker) {
  const Threads scope(3);
  for (const int count : {1, 2, 47, 1001}) {
    std::vector<int> runs(count);
    std::atomic<bool> active[3] = {};
    parallel_ranges(3, count, [&](int worker, int64_t begin, int64_t end) {
      EXPECT_FALSE(active[worker].exchange(true));
      for (int64_t i = begin; i < end; ++i) ++runs[i];
      active[worker] = false;
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(Threads, ThePoolFollowsTheCount) {
  for (const int threads : {2, 4, 3}) {
    const Threads scope(threads);
    EXPECT_EQ(thread_count(), threads);
    meet(threads);
  }
  const Threads scope(1);
  EXPECT_TRUE(stays_on_this_thread());
}

TEST(Threads, ABusyPoolLeavesTasksToTheCaller) {
  const Threads scope(3);
  parallel_for(3, [](std::size_t) { EXPECT_TRUE(stays_on_this_thread()); });
  const Occupant occupant;
  EXPECT_TRUE(stays_on_this_thread());
}

TEST(Threads, AChildGetsANewPoolEvenIfTheOldOneWasBusy) {
  const Threads scope(3);
  const auto child = [] {
    alarm(60);  // turns a hang into a failure
    meet(3);
    std::exit(0);
  };
  meet(3);
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  const Occupant occupant;
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

#ifdef __linux__
TEST(Threads, TheDefaultCountFollowsAffinity) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a fresh process, which has not asked for the count yet
  const auto child = [] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    std::exit(thread_count());
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(1), "");
}
#endif

TEST(Threads, ProcessesDivideTheProcessorsThatTheyShare) {
  const std::vector<Allowance> all{{0x0fff, {}}, {0x0ff0, {}}, {0x0ff0, {}}, {0x1000, {}}, {0x1000, {}}};
  EXPECT_EQ(fair_thread_count(all[0], all), 4 + 8 / 3);
  EXPECT_EQ(fair_thread_count(all[1], all), 8 / 3);
  EXPECT_EQ(fair_thread_count(all[3], all), 1);
}

}  // namespace
}  // namespace plait::cpu::test
