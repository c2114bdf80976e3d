// tests/nn compares the best SIMD target with the composition. Here the others are compared with it, on whole numbers.

#include "backends/cpu/convolution/convolution.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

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
  const Floats y = numbers(c.batch * c.groups * c.out * window.outputs());
  const Floats weight = numbers(c.groups * c.out * c.filter_size());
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

}  // namespace
}  // namespace plait::cpu::conv
