// How many threads to use.

#include "backends/cpu/processors.hpp"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "backends/cpu/cpu.hpp"

namespace plait::cpu {
namespace {

std::atomic<int> wanted_threads{0};  // 0 until first asked for
std::atomic<bool> is_count_chosen{false};

/// A group with no limit has "max" in version 2, and -1 in version 1.
Quota quota_of_group(const std::string& folder) {
  int64_t time = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> time >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  struct stat status {};
  if (time <= 0 || period <= 0 || stat(folder.c_str(), &status) != 0) return {};
  return {static_cast<int>(std::min<int64_t>((time - 1) / period + 1, Quota().processors)), status.st_ino};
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

Quota processor_quota(const std::string& root) {
  Quota quota;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is as in "3:cpu,cpuacct:/a/b". Version 2 names no controller.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string top = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every group above limits it too. A container may see its own group as the top, and lack the folders of the path.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      // Of two equal quotas, the outer is shared more widely.
      if (const Quota outer = quota_of_group(top + path); outer.processors <= quota.processors) quota = outer;
    }
  }
  return quota;
}

int fair_thread_count(const Allowance& own, std::span<const Allowance> all) {
  const auto part_among = [&](const auto& is_user) { return 1.0 / std::count_if(all.begin(), all.end(), is_user); };
  double share = 0;
  for (std::size_t p = 0; p < own.processors.size(); ++p)
    if (own.processors[p]) share += part_among([&](const Allowance& other) { return other.processors[p]; });
  const auto is_in_group = [&](const Allowance& other) { return other.quota.group == own.quota.group; };
  share = std::min(share, own.quota.processors * part_among(is_in_group));
  constexpr double kRounding = 1e-6;
  return std::max(static_cast<int>(share + kRounding), 1);
}

int thread_count() {
  int count = wanted_threads.load(std::memory_order_relaxed);
  if (count != 0) return count;
  // Threads beyond a quota would only spend it sooner, and then all be stopped for the rest of its period.
  const int usable = std::min<int>(usable_processors().count(), processor_quota().processors);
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
