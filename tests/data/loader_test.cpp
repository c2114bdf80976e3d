#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <plait/plait.hpp>

namespace plait::data {
namespace {

using Numbers = std::vector<std::int64_t>;

/// A sample is its index and a random number.
struct Counting : Dataset {
  std::int64_t size() const override { return 23; }
  Sample get(std::int64_t index, const Generator& random) const override {
    ++reads;
    if (index == bad) throw std::out_of_range("a bad sample");
    return {full({}, index, {int64}), randint(1'000'000, Shape{}, {.generator = random})};
  }

  std::int64_t bad = -1;
  mutable std::atomic<int> reads = 0;
};

Numbers field_of(DataLoader& loader, std::size_t field = 0) {
  Numbers all;
  for (const Batch& batch : loader)
    for (const std::int64_t number : batch[field].to_vector<std::int64_t>()) all.push_back(number);
  return all;
}

Numbers below(std::int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

TEST(Loader, BatchesInOrderAndMayDropTheLast) {
  const TensorDataset rows({arange(7), arange(14).view({7, 2})});
  DataLoader whole(rows, {.batch_size = 3});
  EXPECT_EQ(whole.size(), 3);
  EXPECT_EQ(field_of(whole, 1), below(14));
  DataLoader full(rows, {.batch_size = 3, .num_workers = 4, .drop_last = true});
  EXPECT_EQ(full.size(), 2);
  EXPECT_EQ(field_of(full), below(6));
  DataLoader none(TensorDataset({arange(0)}), {.shuffle = true, .num_workers = 2});
  EXPECT_TRUE(field_of(none).empty());
}

TEST(Loader, ASeedDecidesEverythingWhateverTheWorkers) {
  const auto make = [](int workers, std::uint64_t seed) {
    return DataLoader(std::make_shared<Counting>(),
                      {.batch_size = 4, .shuffle = true, .num_workers = workers, .seed = seed});
  };
  for (const std::size_t field : {0, 1}) {
    DataLoader alone = make(0, 5), threaded = make(3, 5), other = make(3, 6), resumed = make(1, 5);
    const Numbers first = field_of(alone, field), second = field_of(alone, field);
    EXPECT_NE(first, second);
    EXPECT_EQ(field_of(threaded, field), first);
    EXPECT_EQ(field_of(threaded, field), second);
    EXPECT_NE(field_of(other, field), first);
    resumed.set_epoch(1);
    EXPECT_EQ(field_of(resumed, field), second);
    EXPECT_EQ(std::ranges::is_permutation(first, below(23)), field == 0);
  }
}

TEST(Loader, RethrowsInTurnAndCanGoOn) {
  const auto dataset = std::make_shared<Counting>();
  dataset->bad = 2;
  for (const int workers : {0, 3}) {
    DataLoader loader(dataset, {.num_workers = workers});
    auto at = loader.begin();
    EXPECT_EQ((*++at)[0].item<int>(), 1);
    EXPECT_THROW(*++at, std::out_of_range);
    EXPECT_EQ((*++at)[0].item<int>(), 3);
  }
}

TEST(Loader, LeavingEarlyStopsTheWorkers) {
  const auto dataset = std::make_shared<Counting>();
  for (const Batch& batch : DataLoader(dataset, {.num_workers = 2}))
    if (batch[0].item<int>() == 1) break;
  EXPECT_LE(dataset->reads, 2 + 2 * 2);
  EXPECT_EQ(dataset.use_count(), 1);
}

TEST(Loader, TakesSamplersAndACollation) {
  distributed::DistributedSampler share(23, {.num_replicas = 2, .rank = 1, .seed = 3});
  const auto reversed = [](const std::vector<Sample>& samples) { return Batch{samples[0][1], samples[0][0]}; };
  DataLoader loader(std::make_shared<Counting>(), {.sampler = share, .num_workers = 2, .collate_fn = reversed});
  for (const int epoch : {0, 1}) {
    share.set_epoch(epoch);
    EXPECT_EQ(field_of(loader, 1), share.indices().to_vector<std::int64_t>());
  }
  const Sampler beyond(24, [](std::int64_t, const Generator&) { return arange(24); });
  DataLoader wrong(std::make_shared<Counting>(), {.sampler = beyond});
  EXPECT_THROW(field_of(wrong), IndexError);
}

TEST(Datasets, SplitAndJoin) {
  const TensorDataset rows({arange(10)});
  const std::vector<Subset> parts = random_split(rows, {7, 0, 3}, {Generator(1)});
  DataLoader joined(ConcatDataset({parts[0], parts[1], parts[2]}), {.batch_size = 4});
  DataLoader last(parts[2], {.batch_size = 2});
  const Numbers all = field_of(joined);
  EXPECT_TRUE(std::ranges::is_permutation(all, below(10)));
  EXPECT_EQ(field_of(last), Numbers(all.begin() + 7, all.end()));
}

TEST(Datasets, BadArgumentsThrow) {
  const TensorDataset rows({arange(10)});
  EXPECT_THROW(TensorDataset({arange(3), arange(4)}), ShapeError);
  EXPECT_THROW(Subset(rows, arange(11)), IndexError);
  EXPECT_THROW(static_cast<void>(random_split(rows, {11, -1})), ValueError);
  EXPECT_THROW(static_cast<void>(default_collate({{arange(1)}, {}})), ValueError);
  EXPECT_THROW(DataLoader(rows, {.batch_size = 0}), ValueError);
}

}  // namespace
}  // namespace plait::data
