// How many threads to use.

#include "backends/cpu/processors.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <limits>
#include <thread>

#include "backends/cpu/cpu.hpp"

namespace plait::cpu {
namespace {

constexpr int kNoQuota = std::numeric_limits<int>::max();

std::atomic<int> wanted_threads{0};  // 0 until first asked for
std::atomic<bool> is_count_chosen{false};

/// A group with no limit has "max" in version 2, and -1 in version 1.
int quota_of_group(const std::string& folder) {
  int64_t time = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> time >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return kNoQuota;
  return static_cast<int>(std::min<int64_t>((time - 1) / period + 1, kNoQuota));
}

}  // namespace

Processors usable_processors() {
  Processors usable;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (std::size_t p = 0; p < usable.size(); ++p) usable[p] = CPU_ISSET(p, &allowed);
    return usable;
  }
#endif
  return ~usable >> (usable.size() - std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, usable.size()));
}

int processor_quota(const std::string& root) {
  int quota = kNoQuota;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is as in "3:cpu,cpuacct:/a/b". Version 2 names no controller.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string top = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every group above limits it too. A container may see its own group as the top, and lack the folders of the path.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      quota = std::min(quota, quota_of_group(top + path));
    }
  }
  return quota;
}

int thread_count() {
  int count = wanted_threads.load(std::memory_order_relaxed);
  if (count != 0) return count;
  // Threads beyond a quota would only spend it sooner, and then all be stopped for the rest of its period.
  const int usable = std::min<int>(usable_processors().count(), processor_quota());
  return wanted_threads.compare_exchange_strong(count, usable) ? usable : count;
}

void set_thread_count(int count) {
  is_count_chosen = true;
  wanted_threads.store(count);
}

void set_default_thread_count(int count) {
  if (!is_count_chosen) wanted_threads.store(count);
}

}  // namespace plait::cpu
