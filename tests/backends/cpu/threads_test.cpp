#include "backends/cpu/threads.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "backends/cpu/partition.hpp"
#include "backends/cpu/processors.hpp"
#include "backends/cpu/samples.hpp"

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

using GroupFiles = std::initializer_list<std::pair<const char*, const char*>>;

/// The quota of a process in each of `memberships`, where /sys/fs/cgroup holds `files`.
std::vector<Quota> quotas_with(std::initializer_list<const char*> memberships, GroupFiles files) {
  namespace fs = std::filesystem;
  const fs::path root = testing::TempDir() + "plait-quota-" + std::to_string(getpid());
  const auto write = [](const fs::path& path, const char* text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  std::vector<Quota> quotas;
  for (const char* groups : memberships) {
    write(root / "proc/self/cgroup", groups);
    quotas.push_back(processor_quota(root));
  }
  fs::remove_all(root);
  return quotas;
}

int quota_with(const char* groups, GroupFiles files) { return quotas_with({groups}, files)[0].processors; }

TEST(Threads, TheQuotaIsTheLeastOfTheControlGroups) {
  constexpr int kNone = std::numeric_limits<int>::max();
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "200000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "10000 100000"}}), 1);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), kNone);
  EXPECT_EQ(quota_with("0::/a/b:c", {{"a/cpu.max", "250000 100000"}, {"a/b:c/cpu.max", "800000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/a/b:c", {{"a/cpu.max", "max 100000"}, {"a/b:c/cpu.max", "800000 100000"}}), 8);
  EXPECT_EQ(quota_with("", {}), kNone);
  EXPECT_EQ(processor_quota("/nowhere").processors, kNone);

  // Version 1, as a container sees it.
  constexpr const char* kGroups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/a1\n0::/";
  EXPECT_EQ(quota_with(kGroups, {{"cpu/cpu.cfs_quota_us", "200000"}, {"cpu/cpu.cfs_period_us", "50000"}}), 4);
  EXPECT_EQ(quota_with(kGroups, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "50000"}}), kNone);
  EXPECT_EQ(quota_with(kGroups, {{"cpu/other/cpu.cfs_quota_us", "1"}, {"cpu/other/cpu.cfs_period_us", "1"}}), kNone);
}

TEST(Threads, ProcessesDivideTheProcessorsThatTheyShare) {
  const std::vector<Allowance> all{{0x0fff, {}}, {0x0ff0, {}}, {0x0ff0, {}}, {0x1000, {}}, {0x1000, {}}};
  EXPECT_EQ(fair_thread_count(all[0], all), 4 + 8 / 3);
  EXPECT_EQ(fair_thread_count(all[1], all), 8 / 3);
  EXPECT_EQ(fair_thread_count(all[3], all), 1);
}

TEST(Threads, ProcessesDivideAQuotaOnlyIfTheyShareItsGroup) {
  const auto threads_of_two = [](GroupFiles files) {
    std::vector<Allowance> all;
    for (const Quota& quota : quotas_with({"0::/job/a", "0::/job/b"}, files)) all.push_back({0xffff'ffff, quota});
    return std::pair(fair_thread_count(all[0], all), fair_thread_count(all[1], all));
  };
  constexpr const char* kEight = "800000 100000";
  EXPECT_EQ(threads_of_two({}), std::pair(16, 16));
  EXPECT_EQ(threads_of_two({{"job/cpu.max", kEight}}), std::pair(4, 4));
  EXPECT_EQ(threads_of_two({{"job/a/cpu.max", kEight}}), std::pair(8, 16));
  EXPECT_EQ(threads_of_two({{"job/a/cpu.max", kEight}, {"job/b/cpu.max", kEight}}), std::pair(8, 8));
  EXPECT_EQ(threads_of_two({{"job/a/cpu.max", kEight}, {"job/cpu.max", kEight}}), std::pair(4, 4));
}

}  // namespace
}  // namespace plait::cpu::test
