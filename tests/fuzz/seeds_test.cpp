// Keeps the targets in working order where there is no libFuzzer. `./dev fuzz` is what mutates the seeds.

#include <gtest/gtest.h>

#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

TEST(FuzzTargets, AcceptTheirSeedsAndRefuseNoise) {
  for (const Target& target : all_targets()) {
    for (const std::string& seed : target.seeds)
      EXPECT_TRUE(target.check(seed)) << target.name << ' ' << testing::PrintToString(seed);
    EXPECT_FALSE(target.check("\1\xff?")) << target.name;
  }
}

}  // namespace
}  // namespace plait::fuzz
