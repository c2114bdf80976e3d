#pragma once

#include <bitset>

namespace plait::cpu {

using Processors = std::bitset<1024>;

/// Those that the calling thread may run on.
Processors usable_processors();

/// The count of threads until `set_thread_count` is called, in place of one for each usable processor.
void set_default_thread_count(int count);

}  // namespace plait::cpu
