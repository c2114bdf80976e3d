#include "runtime/blocks.hpp"

#include <cstring>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "fusion/allocations.hpp"

namespace plait::test {
namespace {

/// How many of `count` blocks, taken together and then freed, had to come from the system.
std::int64_t new_blocks_among(std::size_t count, std::size_t bytes) {
  std::vector<void*> blocks(count);
  const std::int64_t before = allocations();
  for (void*& block : blocks) block = std::memset(allocate_block(bytes), 0xff, bytes);
  const std::int64_t made = allocations() - before;
  for (void* block : blocks) free_block(block, bytes);
  return made;
}

TEST(Blocks, EachSizeHasOneClassThatHoldsIt) {
  detail::BlockClass last = detail::block_class(1);
  ASSERT_EQ(last.index, 0);
  for (std::size_t bytes = 2; bytes <= detail::kLargestKeptBlock; ++bytes) {
    const detail::BlockClass kind = detail::block_class(bytes);
    ASSERT_EQ(kind.index, last.index + (bytes > last.bytes ? 1 : 0));
    ASSERT_EQ(kind.index == last.index, kind.bytes == last.bytes);
    ASSERT_TRUE(kind.bytes >= bytes && kind.bytes <= bytes + 64 + bytes / 8);
    last = kind;
  }
}

TEST(Blocks, AreKeptUpToALimitAndUntilReleased) {
  if (!kCountsAllocations) GTEST_SKIP() << "ThreadSanitizer has its own operator new";
  release_kept_blocks();
  EXPECT_EQ(new_blocks_among(10, 1000), 10);
  if (detail::kept_blocks == &detail::no_kept_blocks) GTEST_SKIP() << "this build keeps no blocks";
  EXPECT_EQ(new_blocks_among(12, 1000), 2);
  release_kept_blocks();
  EXPECT_EQ(new_blocks_among(10, 1000), 10);
  new_blocks_among(300, 64 << 10);
  EXPECT_GE(new_blocks_among(300, 64 << 10), 300 - 128);
}

TEST(Blocks, MayBeFreedByAnotherThreadEvenAsItEnds) {
  struct FreedLast {
    ~FreedLast() {
      free_block(block, 200);
      *is_kept = detail::kept_blocks != &detail::no_kept_blocks;
    }
    void* block;
    bool* is_kept;
  };
  bool is_kept = true;
  std::thread([first = allocate_block(200), last = allocate_block(200), &is_kept] {
    thread_local const FreedLast outlives_the_lists{last, &is_kept};
    free_block(first, 200);
  }).join();
  EXPECT_FALSE(is_kept);
}

}  // namespace
}  // namespace plait::test
