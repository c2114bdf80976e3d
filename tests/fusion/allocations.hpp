#pragma once

#include <cstdint>

namespace plait::test {

/// How many times this thread has called `operator new`.
std::int64_t allocations();

}  // namespace plait::test
