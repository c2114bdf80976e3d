#pragma once

#include <bitset>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

namespace plait::cpu {

using Processors = std::bitset<1024>;

/// Those that the calling thread may run on.
Processors usable_processors();

struct Quota {
  /// How many processors' time it allows, rounded up.
  int processors = std::numeric_limits<int>::max();
  /// The inode of the control group that sets it, which is the same from inside any container of a host.
  uint64_t group = 0;
};

/// The tightest that the process's control groups set. `root` is the folder that holds `proc` and `sys`.
Quota processor_quota(const std::string& root = "");

/// What a process may use.
struct Allowance {
  Processors processors;
  Quota quota;
};

/// The threads for `own` when each processor and each quota is divided among its users. `all` includes `own`.
int fair_thread_count(const Allowance& own, std::span<const Allowance> all);

/// The count of threads until `set_thread_count` is called, in place of one for each usable processor.
void set_default_thread_count(int count);

}  // namespace plait::cpu
