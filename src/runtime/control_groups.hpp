#pragma once

// What Linux's control groups allow this process, as in a container. `root` is the folder that holds `proc` and `sys`.

#include <cstdint>
#include <limits>
#include <string>

namespace plait {

struct Quota {
  /// How many processors' time it allows, rounded up.
  int processors = std::numeric_limits<int>::max();
  /// The inode of the control group that sets it, which is the same from inside any container of a host.
  uint64_t group = 0;
};

/// The tightest that the groups set.
Quota processor_quota(const std::string& root = "");

/// The fewest bytes at which a group kills or throttles the process; with no limit, more than any machine has.
uint64_t memory_limit(const std::string& root = "");

}  // namespace plait
