#include <cmath>

#include <gtest/gtest.h>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/samples.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::test {
namespace {

/// Runs the kernel that `offer` gives for `work`, whose one result goes to `out`.
template <class Descriptor>
void run_offered(ir::Kernel (*offer)(const Descriptor&), const Descriptor& work, void* out) {
  struct Into final : ir::Launch {
    void* allocate(std::size_t) override { return memory; }
    void* memory = nullptr;
  } launch;
  launch.memory = out;
  const ir::Kernel kernel = offer(work);
  ASSERT_TRUE(kernel && kernel.run(&work, launch));
}

void check_distances(DType dtype, int64_t n, int64_t m, int64_t width) {
  std::mt19937_64 engine(3);
  Elements a = Elements::random(dtype, n * width, engine), b = Elements::random(dtype, m * width, engine);
  Elements lengths(dtype, n * m), sums(dtype, n * width);
  const Layout of_a({n, width}, {width, 1}, 0), of_b({m, width}, {width, 1}, 0), of_pairs({n, m}, {m, 1}, 0);
  const ir::Operand first{&of_a, dtype, a.at()}, second{&of_b, dtype, b.at()};
  run_offered(offer_distances, {2, first, second}, lengths.at());
  run_offered(offer_weighted_gaps, {false, first, second, {&of_pairs, dtype, lengths.at()}}, sums.at());

  int wrong = 0;
  for (int64_t i = 0; i < n; ++i) {
    std::vector<double> wanted(width);
    double scale = 0;
    for (int64_t j = 0; j < m; ++j) {
      const double length = lengths.real(i * m + j);
      double squares = 0;
      for (int64_t k = 0; k < width; ++k) {
        const double gap = a.real(i * width + k) - b.real(j * width + k);
        squares += gap * gap;
        wanted[k] += length * gap;
      }
      wrong += std::abs(length / std::sqrt(squares) - 1) < 2e-6 ? 0 : 1;
      scale += 2 * length;
    }
    for (int64_t k = 0; k < width; ++k) wrong += std::abs(sums.real(i * width + k) - wanted[k]) < 2e-6 * scale ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0) << dtype << ", " << n << " by " << m << " by " << width;
}

TEST(Distance, MatchesPlainLoopsOnEveryTarget) {
  on_every_target([] {
    for (const DType dtype : {float32, float64})
      for (const int64_t width : {1, 3, 16, 131}) check_distances(dtype, 7, 133, width);
  });
}

}  // namespace
}  // namespace plait::cpu::test
