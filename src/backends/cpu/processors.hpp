#pragma once

#include <bitset>
#include <string>

namespace plait::cpu {

using Processors = std::bitset<1024>;

/// Those that the calling thread may run on.
Processors usable_processors();

/// How many processors' time the process's control groups allow it, rounded up; the largest int if they set no limit.
/// `root` is the folder that holds `proc` and `sys`.
int processor_quota(const std::string& root = "");

/// The count of threads until `set_thread_count` is called, in place of one for each usable processor.
void set_default_thread_count(int count);

}  // namespace plait::cpu
