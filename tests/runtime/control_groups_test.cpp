#include "runtime/control_groups.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/memory.hpp"
#include "runtime/processors.hpp"

namespace plait::cpu::test {
namespace {

namespace fs = std::filesystem;
using GroupFiles = std::initializer_list<std::pair<const char*, const char*>>;

/// Stands for the top of the file system, where /sys/fs/cgroup holds `files`.
struct Root {
  explicit Root(GroupFiles files) {
    for (const auto& [name, text] : files) write(fs::path("sys/fs/cgroup") / name, text);
  }
  ~Root() { fs::remove_all(path); }

  void write(const fs::path& name, const char* text) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name) << text << '\n';
  }

  const fs::path path = testing::TempDir() + "plait-groups-" + std::to_string(getpid());
};

/// The quota of a process in each of `memberships`.
std::vector<Quota> quotas_with(std::initializer_list<const char*> memberships, GroupFiles files) {
  const Root root(files);
  std::vector<Quota> quotas;
  for (const char* groups : memberships) {
    root.write("proc/self/cgroup", groups);
    quotas.push_back(processor_quota(root.path));
  }
  return quotas;
}

int quota_with(const char* groups, GroupFiles files) { return quotas_with({groups}, files)[0].processors; }

TEST(ControlGroups, TheQuotaIsTheLeastOfThem) {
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

TEST(ControlGroups, ProcessesDivideAQuotaOnlyIfTheyShareItsGroup) {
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

uint64_t limit_with(const char* groups, GroupFiles files, const char* mounts = "") {
  const Root root(files);
  root.write("proc/self/cgroup", groups);
  root.write("proc/self/mountinfo", mounts);
  return memory_limit(root.path);
}

TEST(ControlGroups, TheMemoryLimitIsTheLeastOfThem) {
  EXPECT_EQ(limit_with("0::/", {{"memory.max", "8589934592"}}), uint64_t{8} << 30);
  EXPECT_EQ(limit_with("0::/", {{"memory.max", "max"}, {"memory.high", "max"}}), UINT64_MAX);
  EXPECT_EQ(limit_with("0::/", {{"memory.max", "8192"}, {"memory.high", "4096"}}), 4096);
  EXPECT_EQ(limit_with("0::/a/b", {{"a/memory.max", "4096"}, {"a/b/memory.max", "max"}, {"c/memory.max", "1"}}), 4096);
  EXPECT_EQ(limit_with("0::/a/b", {{"a/memory.max", "8192"}, {"a/b/memory.max", "4096"}}), 4096);
  EXPECT_EQ(memory_limit("/nowhere"), UINT64_MAX);

  constexpr const char* kVersion1 = "5:cpu:/other\n4:memory:/docker/a1\n0::/";
  constexpr const char* kNone = "9223372036854771712";
  EXPECT_EQ(
      limit_with(kVersion1, {{"memory/memory.limit_in_bytes", "4096"}, {"memory/other/memory.limit_in_bytes", "1"}}),
      4096);
  EXPECT_EQ(limit_with(kVersion1, {{"memory/memory.limit_in_bytes", kNone},
                                   {"memory/memory.stat", "rss 1\nhierarchical_memory_limit 8192\ntotal_rss 1"}}),
            8192);
}

TEST(ControlGroups, AGroupIsFoundWhereItIsMounted) {
  constexpr const char* kMounts =
      "1 0 0:1 / / rw - ext4 /dev/vda rw\n"
      "2 1 0:2 /docker/a1 /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
      "3 1 0:3 /docker/a /sys/fs/cgroup/other rw - cgroup cgroup rw,memory\n"
      "4 1 0:3 /docker/a1 /sys/fs/cgroup/both rw shared:9 master:2 - cgroup cgroup rw,blkio,memory\n"
      "5 1 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw";
  EXPECT_EQ(limit_with("4:blkio,memory:/docker/a1/job", {{"both/job/memory.limit_in_bytes", "4096"}}, kMounts), 4096);
  EXPECT_EQ(limit_with("0::/job", {{"unified/job/memory.max", "4096"}}, kMounts), 4096);
}

TEST(ControlGroups, TheCacheOfBuffersIsAnEighthOfTheMemoryThatMayBeUsed) {
  const uint64_t physical = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  EXPECT_EQ(cache_limit(), std::min({physical, memory_limit(), uint64_t{8} << 30}) / 8);
}

}  // namespace
}  // namespace plait::cpu::test
