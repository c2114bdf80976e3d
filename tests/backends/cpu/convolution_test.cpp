// tests/nn compares the best SIMD target with the composition. Here the others are compared with it, on exact sums.

#include "backends/cpu/convolution/convolution.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "backends/cpu/convolution/special_cases.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::conv {
namespace {

using Floats = std::vector<float>;

/// What every kernel gives, for a geometry and inputs that follow from `seed`.
std::vector<Floats> all_results(int seed) {
  std::mt19937 rng(seed);
  const auto between = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(rng() % (high - low + 1)); };
  const auto numbers = [&](int64_t count) {
    Floats values(count);
    for (float& value : values) value = static_cast<float>(between(-3, 3));
    return values;
  };
  const bool is_3x3 = seed % 8 == 0;
  // Winograd's method leaves round numbers to the direct one.
  const auto fractions = [&](int64_t count) {
    Floats values(count);
    for (float& value : values) value = static_cast<float>((2 * between(16, 31) + 1) * (2 * between(0, 1) - 1)) / 64;
    return values;
  };
  const auto slide = [&](int64_t most) {
    Slide s{0, between(is_3x3 ? 4 : 1, most), between(1, 4), between(1, 3), between(1, 2)};
    if (is_3x3 || seed % 8 == 1) s = {0, s.output, is_3x3 ? 3 : 1};
    if (seed % 8 == 2) s = {0, s.output, 2, 2};
    s.padding = between(0, (s.extent() - 1) / 2);
    s.input = s.span() - 2 * s.padding + between(0, s.stride - 1);
    return s;
  };
  const Window window{slide(8), slide(36)};
  const int64_t least = is_3x3 ? 16 : 1;
  const Convolution c{window, between(1, 2), between(1, 2), between(least, 3 * least), between(least, least + 8)};
  const int64_t planes = c.batch * c.groups * c.in;
  const Floats x = numbers(planes * window.inputs());
  const Floats y = fractions(c.batch * c.groups * c.out * window.outputs());
  const Floats weight = fractions(c.groups * c.out * c.filter_size());
  const Floats pooled = numbers(planes * window.outputs());

  std::vector<Floats> results{y, x, weight, pooled, x, pooled, x};
  std::vector<std::int32_t> taps(pooled.size());
  convolve(c, x.data(), weight.data(), numbers(c.groups * c.out).data(), results[0].data());
  convolve_transposed(c, y.data(), weight.data(), numbers(c.groups * c.in).data(), results[1].data());
  correlate(c, x.data(), y.data(), results[2].data());
  window_maxima(window, planes, x.data(), results[3].data(), taps.data());
  send_to_taps(window, planes, pooled.data(), taps.data(), results[4].data());
  window_sums(window, planes, x.data(), results[5].data());
  spread_over_windows(window, planes, pooled.data(), results[6].data());
  return results;
}

TEST(Convolution, IsTheSameOnEveryTarget) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    const std::vector<Floats> best = all_results(seed);
    test::on_every_target([&] { EXPECT_TRUE(all_results(seed) == best) << "seed " << seed; });
  }
}

/// `change(value, output channel, input channel, tap)` makes each weight from a normal number.
using Change = std::function<float(float, int64_t, int64_t, int64_t)>;

Floats normal_numbers(int64_t count, int seed) {
  std::mt19937 rng(seed);
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(rng);
  return values;
}

constexpr Slide kSame{8, 8, 3, 1, 1, 1};

bool takes_winograd(int64_t channels, const Change& change) {
  const Convolution c{{kSame, kSame}, 1, 1, channels, channels};
  Floats weight = normal_numbers(channels * channels * 9, 1), y(channels * 64);
  for (int64_t i = 0; i < std::ssize(weight); ++i)
    weight[i] = change(weight[i], i / 9 / channels, i / 9 % channels, i % 9);
  return convolve_by_winograd(c, normal_numbers(channels * 64, 2).data(), weight.data(), nullptr, y.data());
}

TEST(Winograd, TakesDenseWeights) {
  const Change changes[] = {
      [](float w, auto...) { return w; },
      [](float w, auto...) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(w) & 0xffff0000U); },
      [](float w, auto o, auto, auto) { return o == 3   ? 0
                                               : o == 5 ? w * 1e-15F
                                                        : w; },
      [](float w, auto o, auto i, auto) { return i == 3 || (o + i) % 7 == 0 ? 0 : w; },
      [](float w, auto o, auto i, auto t) { return o == 2 && i == 9 && t == 4 ? 0 : w; },
      [](float w, auto, auto, auto t) { return t == 4 ? 2 * w : w; }};
  test::on_every_target([&] {
    for (const int64_t channels : {16, 50, 200})
      for (const Change& change : changes) EXPECT_TRUE(takes_winograd(channels, change)) << &change - changes;
  });
}

TEST(Winograd, LeavesUnevenWeightsToTheDirectMethod) {
  const Change changes[] = {[](float w, auto, auto, auto t) { return t > 4 ? 0 : w; },
                            [](float w, auto o, auto, auto t) { return o == 47 && t == 0 ? w * 1e-4F : w; },
                            [](float w, auto, auto i, auto t) { return i % 8 == 7 && t == 0 ? w * 1e-4F : w; },
                            [](float w, auto, auto, auto) { return std::abs(w) < 0.05F ? 0 : w; },
                            [](float w, auto o, auto i, auto t) { return o == i && t == 4 ? 1 : w / 200; },
                            [](float w, auto o, auto, auto) { return o == 7 ? std::abs(w) : w; },
                            [](float w, auto, auto, auto) { return w < 0 ? -1.F : 1.F; },
                            [](float w, auto, auto, auto) { return 2 * std::floor(w * 50) + 1; }};
  test::on_every_target([&] {
    for (const Change& change : changes) EXPECT_FALSE(takes_winograd(48, change)) << &change - changes;
  });
}

TEST(Winograd, TakesTheGradientOfADenseLayer) {
  const Convolution c{{kSame, kSame}, 8, 1, 96, 96};
  Floats x = normal_numbers(c.batch * c.in * 64, 3), weight(c.out * c.filter_size());
  for (float& value : x) value = std::max(value, 0.F);
  test::on_every_target([&] {
    EXPECT_TRUE(correlate_by_winograd(c, x.data(), normal_numbers(std::ssize(x), 4).data(), weight.data()));
    EXPECT_TRUE(correlate_by_winograd(c, x.data(), Floats(x.size(), 1).data(), weight.data()));
  });
}

}  // namespace
}  // namespace plait::cpu::conv
