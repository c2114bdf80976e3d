#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "backends/cpu/samples.hpp"

namespace plait::cpu::test {
namespace {

/// Scans all but the first element of `in`.
Elements scanned(Elements& in, Reduce kind, int64_t outer, int64_t length, int64_t inner, int threads = 1) {
  const Threads scope(threads);
  Elements out(in.dtype(), in.size() - 1);
  backend().scan({kind, outer, length, inner, in.access(1), out.at()});
  return out;
}

void check(DType dtype, Reduce kind, int64_t outer, int64_t length, int64_t inner) {
  SCOPED_TRACE(testing::Message() << dtype << " " << Shape({outer, length, inner}));
  std::mt19937_64 engine(6);
  const bool sums = kind == Reduce::sum, floating = is_floating_point(dtype);
  Elements in = Elements::random(dtype, 1 + outer * length * inner, engine);
  // Keeps products away from zero.
  for (int64_t i = 0; i < in.size() && !sums; ++i)
    in.set(i, floating ? Scalar(1 + in.real(i) / 64) : Scalar(in.word(i) | 1));
  const Elements out = scanned(in, kind, outer, length, inner);
  ASSERT_TRUE(scanned(in, kind, outer, length, inner, 3) == out);

  for (int64_t line = 0; line < outer * inner; ++line) {
    std::uint64_t word = sums ? 0 : 1;
    double real = word, magnitude = 0;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t i = (line / inner * length + step) * inner + line % inner;
      if (floating) {
        real = sums ? real + in.real(i + 1) : real * in.real(i + 1);
        magnitude = sums ? magnitude + std::abs(in.real(i + 1)) : real;
        // A float64 rounding for each step, here and there, and then one rounding to the dtype.
        const double stored = std::max(std::abs(real), finfo(dtype).tiny) * finfo(dtype).eps * 0.501;
        ASSERT_NEAR(out.real(i), real, step * finfo(float64).eps * magnitude + stored) << i;
      } else {
        word = sums ? word + in.word(i + 1) : word * in.word(i + 1);
        ASSERT_EQ(out.word(i), convert<std::uint64_t>(round_to(dtype, word))) << i;
      }
    }
  }
}

TEST(Scan, MatchesAPlainLoop) {
  for (const DType dtype : kNumberTypes) {
    for (const Reduce kind : {Reduce::sum, Reduce::prod}) {
      for (int64_t length = 1; length <= 9; ++length) check(dtype, kind, 3, length, 1);
      for (const int64_t inner : {2, 4, 5}) check(dtype, kind, 2, 50, inner);
      check(dtype, kind, 2, 3, 1025);
    }
  }
}

TEST(Scan, SharesOutRowsAndColumns) {
  check(float32, Reduce::sum, 101, 301, 1);
  check(float32, Reduce::sum, 1, 101, 301);
  check(int64, Reduce::prod, 2, 7, 2100);
}

TEST(Scan, LongFloatSumsAreRoundedOnce) {
  constexpr int64_t kLength = 1 << 18;
  Elements in(float32, 1 + 2 * kLength);
  for (int64_t i = 0; i < in.size(); ++i) in.set(i, 0.1);
  const double exact = kLength * in.real(0);
  EXPECT_EQ(scanned(in, Reduce::sum, 2, kLength, 1).real(2 * kLength - 1), exact);
  EXPECT_EQ(scanned(in, Reduce::sum, 1, kLength, 2).real(2 * kLength - 1), exact);
}

TEST(Scan, NonFiniteValuesCarryForwardOnly) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double values[] = {0, 1, kInfinity, 1, 1, 1, -kInfinity, 1, 1};
  Elements in(float32, 9);
  for (int64_t i = 0; i < 9; ++i) in.set(i, values[i]);
  const Elements out = scanned(in, Reduce::sum, 1, 8, 1);
  EXPECT_EQ(out.real(0), 1);
  for (int64_t i = 1; i < 5; ++i) EXPECT_EQ(out.real(i), kInfinity);
  for (int64_t i = 5; i < 8; ++i) EXPECT_TRUE(std::isnan(out.real(i)));
}

}  // namespace
}  // namespace plait::cpu::test
