// Seeded programs of operations, views and writes must not be able to tell how they were run.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

#include <gtest/gtest.h>

#include "fusion/support.hpp"
#include "support/environment.hpp"

namespace plait::test {
namespace {

/// Works on a few square matrices, whose views and results keep that shape, so that any two of them combine.
class RandomProgram {
 public:
  /// If `portable`, it keeps to operations whose bits are the same on every device.
  RandomProgram(int seed, Device device, bool portable)
      : random_(seed), generator_(seed), device_(device), portable_(portable) {
    // Below the fusion threshold, just above it, and above the thread threshold.
    constexpr int64_t kSides[] = {7, 90, 91, 91, 100, 128, 97, 420};
    side_ = kSides[seed % std::size(kSides)];
    for (Tensor& x : pool_) x = fresh();
  }

  /// Everything that the program saw, and then what it left.
  std::vector<std::vector<float>> run(int length) {
    for (int i = 0; i < length; ++i) {
      const int64_t action = below(20);
      if (action < 4) {
        write(pool_[below(kPool)]);
      } else if (action < 5) {
        seen_.push_back(operand().to_vector<float>());
      } else if (action < 6) {
        seen_.push_back(reduction(operand()).to_vector<float>());
      } else {
        Tensor result = action < 9 ? view(pool_[below(kPool)]) : operation();
        pool_[below(kPool)] = std::move(result);
      }
    }
    for (const Tensor& x : pool_) seen_.push_back(x.to_vector<float>());
    return std::move(seen_);
  }

 private:
  static constexpr int kPool = 6;

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  Tensor fresh() { return rand({side_, side_}, {.device = device_, .generator = generator_}) * 8 - 4; }

  Tensor view(const Tensor& x) {
    switch (below(5)) {
      case 0: return x.t();
      case 1: return x(slice({}, {}, -1));
      case 2: return x(all, slice({}, {}, -1));
      case 3: return x.unsqueeze(1).squeeze(1);
      default: return x.reshape({-1}).view({side_, side_});
    }
  }

  /// Something that broadcasts to a matrix.
  Tensor operand() {
    const Tensor& x = pool_[below(kPool)];
    const int64_t place = below(side_);
    switch (below(12)) {
      case 0: return x[place];
      case 1: return x(all, slice(place, place + 1));
      case 2: return x(place, 0);
      case 3: return view(x);
      default: return x;
    }
  }

  Tensor reduction(const Tensor& x) {
    const Dims dims = x.ndim() < 2 || below(3) == 0 ? Dims() : Dims(below(2));
    switch (below(portable_ ? 3 : 5)) {
      case 0: return x.amax(dims, true);
      case 1: return x.argmin(-1, true).to(float32);
      case 2: return (x > 0).sum(dims, true).to(float32);
      case 3: return x.sum(dims, true);
      default: return x.mean(dims, true);
    }
  }

  Tensor operation() {
    constexpr DType kNarrow[] = {float16, bfloat16, int8, int32, uint8, bool_, int64};
    const Tensor a = pool_[below(kPool)];
    const Tensor b = operand();
    const double number = static_cast<double>(below(41) - 20) / 7;
    const DType narrow = kNarrow[below(std::size(kNarrow))];
    switch (below(portable_ ? 14 : 19)) {
      case 0: return a + b;
      case 1: return b - a;
      case 2: return (a * b).clamp(-50, 50);
      case 3: return a * number + b;
      case 4: return maximum(a, b);
      case 5: return where(a < b, b, number);
      case 6: return (a.to(narrow) * b.to(narrow)).to(float32).clamp(-50, 50);
      case 7: return a - reduction(b).clamp(-9, 9);
      case 8: return full_like(a, number) * 3;
      case 9: return fresh() + b;
      case 10: return a.roll(below(side_), 1);
      case 11: return a.triu(below(5)) - a.floor();
      case 12: return a[randint(side_, {side_}, {.device = device_, .generator = generator_})];
      case 13: return a.clone();
      case 14: return tanh(a) * exp(-abs(b));
      case 15: return a / (b * b + 1);
      case 16: return softmax(a, below(2));
      case 17: return (a.to(float64) * number + b).sin().to(float32);
      default: return tanh(a.matmul(pool_[below(kPool)])).cumsum(0);
    }
  }

  void write(const Tensor& x) {
    const Tensor source = operand();
    const int64_t cut = 1 + below(side_ - 1);
    switch (below(9)) {
      case 0: x += source; break;
      case 1: x -= source * 0.5; break;
      case 2: x.copy_(source); break;
      case 3: x.copy_(x * 0.25 + source); break;
      case 4: x(slice(cut)) = source.expand(x.shape())(slice({}, -cut)) + 1; break;
      case 5: x(all, slice({}, cut, 2)) = cut; break;
      case 6: x[(source > 1).expand(x.shape())] = -1; break;
      case 7: x[tensor({cut, int64_t{0}, cut}, {.device = device_})] += 2; break;
      default: x.clamp_(-3, 3);
    }
  }

  std::mt19937 random_;
  Generator generator_;
  Device device_;
  bool portable_;
  int64_t side_;
  Tensor pool_[kPool];
  std::vector<std::vector<float>> seen_;
};

testing::AssertionResult agree(const std::vector<std::vector<float>>& a, const std::vector<std::vector<float>>& b) {
  const auto same = [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  for (std::size_t i = 0; i < a.size(); ++i)
    if (!std::ranges::equal(a[i], b.at(i), same)) return testing::AssertionFailure() << "result " << i << " differs";
  return testing::AssertionSuccess();
}

auto run(int seed, Device device, bool fuses, int threads) {
  const Settings settings(fuses, threads);
  return RandomProgram(seed, device, on_gpu()).run(on_gpu() ? 40 : 120);
}

TEST(RandomPrograms, GiveTheSameResultsWhateverTheFusionThreadsAndDevice) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(test_seconds(0));
  int seed = 0;
  for (; seed < (on_gpu() ? 32 : 160) || (Clock::now() < end && !HasFailure()); ++seed) {
    if (seed > 0 && !is_sampled("random program " + std::to_string(seed))) continue;
    SCOPED_TRACE(seed);
    const auto eager = run(seed, Device(), false, 1);
    EXPECT_TRUE(agree(run(seed, test_device(), true, 3), eager));
    if (on_gpu()) continue;
    EXPECT_TRUE(agree(run(seed, Device(), true, 1), eager));
    EXPECT_TRUE(agree(run(seed, Device(), false, 3), eager));
  }
  if (test_seconds(0) > 0) std::printf("%d programs\n", seed);
}

}  // namespace
}  // namespace plait::test
