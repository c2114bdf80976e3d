#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/environment.hpp"

namespace plait {
namespace {

TEST(Memory, FollowsTensorsOfEverySize) {
  // A GPU rounds a size up to its block's.
  for (const std::int64_t size : {128, 4096, 8192, 1 << 20}) {
    reset_peak_memory_stats();
    reset_accumulated_memory_stats();
    const std::int64_t before = memory_allocated();
    {
      const Tensor x = ones({size});
      EXPECT_EQ(memory_allocated() - before, 4 * size);
      EXPECT_GE(memory_reserved(), memory_allocated());
    }
    const MemoryStat stat = memory_stats().allocated_bytes;
    EXPECT_EQ(stat.current, before);
    EXPECT_GE(stat.peak - before, 4 * size);
    EXPECT_GE(stat.allocated, 4 * size);
    EXPECT_EQ(stat.freed, stat.allocated);
  }
}

TEST(Memory, ReservesNothingMoreOnceTheCacheIsEmptied) {
  empty_cache();
  const std::int64_t before = memory_reserved();
  eval(ones({1 << 20}));
  empty_cache();
  EXPECT_EQ(memory_reserved(), before);
  EXPECT_GE(max_memory_reserved() - before, 4 << 20);
}

}  // namespace
}  // namespace plait
