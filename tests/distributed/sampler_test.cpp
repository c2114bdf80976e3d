#include "distributed/world.hpp"

namespace plait::test {
namespace {

using distributed::DistributedSampler;
using distributed::SamplerOptions;
using Sampler = World;
using Indices = std::vector<int64_t>;

Indices dealt(int64_t samples, const SamplerOptions& options, int64_t epoch = 0) {
  DistributedSampler sampler(samples, options);
  sampler.set_epoch(epoch);
  EXPECT_EQ(sampler.size(), sampler.indices().numel());
  return sampler.indices().to_vector<int64_t>();
}

TEST_F(Sampler, DealsInTurnAndEvensTheSharesOut) {
  EXPECT_EQ(dealt(7, {.num_replicas = 3, .rank = 0, .shuffle = false}), (Indices{0, 3, 6}));
  EXPECT_EQ(dealt(7, {.num_replicas = 3, .rank = 2, .shuffle = false}), (Indices{2, 5, 1}));
  EXPECT_EQ(dealt(7, {.num_replicas = 3, .rank = 0, .shuffle = false, .drop_last = true}), (Indices{0, 3}));
  EXPECT_EQ(dealt(2, {.num_replicas = 5, .rank = 4, .shuffle = false}), (Indices{0}));
  EXPECT_EQ(dealt(2, {.num_replicas = 5, .rank = 0, .drop_last = true}), Indices());
  EXPECT_EQ(dealt(0, {}), Indices());
}

TEST_F(Sampler, TheRanksCoverTheDataInAnotherOrderEachEpoch) {
  const Generator::State before = default_generator().get_state();
  const Tensor all = empty({600}, {int64});
  distributed::all_gather_into_tensor(all, tensor(dealt(600, {.seed = 5}, 3)));
  EXPECT_TRUE(equal(all.sort().values, arange(600)));
  EXPECT_EQ(dealt(600, {.seed = 5}, 3), dealt(600, {.seed = 5}, 3));
  EXPECT_NE(dealt(600, {.seed = 5}, 3), dealt(600, {.seed = 5}, 4));
  EXPECT_NE(dealt(600, {.seed = 5}, 3), dealt(600, {.seed = 6}, 3));
  EXPECT_EQ(default_generator().get_state(), before);
}

TEST_F(Sampler, BadArgumentsAreRefused) {
  EXPECT_THROW(DistributedSampler(-1), ValueError);
  EXPECT_THROW(DistributedSampler(5, {.num_replicas = 0}), ValueError);
  EXPECT_THROW(DistributedSampler(5, {.num_replicas = 2, .rank = 2}), ValueError);
}

}  // namespace
}  // namespace plait::test
