#pragma once

#include <bitset>
#include <span>

#include "runtime/control_groups.hpp"

namespace plait {

using Processors = std::bitset<1024>;

/// Those that the calling thread may run on.
Processors usable_processors();

/// What a process may use.
struct Allowance {
  Processors processors;
  Quota quota;
};

/// The threads for `own` when each processor and each quota is divided among its users. `all` includes `own`.
int fair_thread_count(const Allowance& own, std::span<const Allowance> all);

/// The count of threads until `set_thread_count` is called, in place of one for each usable processor.
void set_default_thread_count(int count);

}  // namespace plait
