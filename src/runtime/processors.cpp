// How many threads to use.

#include "runtime/processors.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "runtime/threads.hpp"

namespace plait {
namespace {

std::atomic<int> wanted_threads{0};  // 0 until first asked for
std::atomic<bool> is_count_chosen{false};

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

}  // namespace plait
