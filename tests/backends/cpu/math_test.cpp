// The transcendental functions against long double, over the whole range, on every SIMD target.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/reference_program.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::test {
namespace {

constexpr double kMostUlps = 4;

template <class T>
using Limits = std::numeric_limits<T>;

/// Where some function overflows, underflows, crosses zero or changes its method.
template <class T>
std::vector<T> landmarks() {
  using L = Limits<T>;
  const T pi = std::numbers::pi_v<T>;
  std::vector<T> points{0, L::denorm_min(), L::min(), L::epsilon(), L::max(), L::infinity(), L::quiet_NaN()};
  for (const T x : {0.5, 1.0, 2.0, 2.4570247382208006, 3.0, 4.0, 9.0, 10.0, 26.2, 27.2, 64.0, 1e30, 0x1p23, 0x1p52})
    points.push_back(x);
  for (const T x : {pi / 4, pi / 2, pi, 100 * pi, std::sqrt(T{0.5}), std::log(L::max()),
                    std::log(L::max()) + std::log(T{2}), -std::log(L::min()), -std::log(L::denorm_min())})
    points.push_back(x);
  for (std::size_t i = points.size(); i-- > 0;) points.push_back(-points[i]);
  return points;
}

/// Every exponent, or a range of any size up to 2^14, or the neighbourhood of a landmark.
template <class T>
T draw(std::mt19937_64& random, const std::vector<T>& points) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const T unit = std::uniform_real_distribution<T>(-1, 1)(random);
  const T point = points[random() % points.size()];
  switch (random() % 4) {
    case 0: {
      const T x = std::bit_cast<T>(static_cast<Bits>(random()));
      return std::isnan(x) ? Limits<T>::quiet_NaN() : x;
    }
    case 1: return point * (1 + std::ldexp(unit, -static_cast<int>(random() % Limits<T>::digits)));
    default: return std::ldexp(unit, static_cast<int>(random() % 16) - 1);
  }
}

template <class T>
double ulps(T got, long double exact) {
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(exact)) return HUGE_VAL;
  if (exact == 0 || std::isinf(rounded)) return got == rounded ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(exact), Limits<T>::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::fabs(got - exact), Limits<T>::digits - 1 - exponent));
}

template <class T>
double most_ulps(Op op) {
  if (op == Op::fmod) return 0;
  if (sizeof(T) == 8 && (op == Op::exp || op == Op::log10)) return 1;
  return sizeof(T) == 8 && op == Op::expm1 ? 1.25 : kMostUlps;
}

template <class T>
void sweep(Op op) {
  constexpr std::size_t kSamples = 30011;
  std::mt19937_64 random(static_cast<int>(op));
  const std::vector<T> points = landmarks<T>();
  std::vector<T> a;
  std::vector<T> b;
  for (const T x : points) {
    a.insert(a.end(), points.size(), x);
    b.insert(b.end(), points.begin(), points.end());
  }
  while (a.size() < kSamples) {
    a.push_back(draw(random, points));
    b.push_back(a.size() % 4 == 0 ? std::round(draw(random, points)) : draw(random, points));
  }
  std::vector<long double> exact(kSamples);
  for (std::size_t i = 0; i < kSamples; ++i) exact[i] = exact_result(op, a[i], b[i]);

  on_every_target([&] {
    const DenseLoop loop = dense_loop(op, dtype_of<T>, Splat::none);
    std::vector<T> got(kSamples);
    loop(got.data(), a.data(), b.data(), kSamples);
    double worst = 0;
    std::size_t at = 0;
    std::size_t swayed = 0;
    for (std::size_t i = 0; i < kSamples; ++i) {
      const double error = ulps(got[i], exact[i]);
      if (error > worst) std::tie(worst, at) = std::pair(error, i);
      T alone = 0;
      loop(&alone, &a[i], &b[i], 1);
      swayed += alone != got[i] && !(std::isnan(alone) && std::isnan(got[i]));
    }
    EXPECT_LE(worst, most_ulps<T>(op)) << dtype_of<T> << ": " << std::hexfloat << got[at] << " for " << exact[at]
                                       << " at " << a[at] << ", " << b[at];
    EXPECT_EQ(swayed, 0) << dtype_of<T> << " results depend on their neighbours";
  });
}

std::vector<Op> functions() {
  std::vector<Op> ops{Op::sqrt, Op::fmod, Op::pow, Op::atan2};
  for (int op = static_cast<int>(Op::exp); op <= static_cast<int>(Op::lgamma); ++op) ops.push_back(static_cast<Op>(op));
  return ops;
}

template <class T>
T result_of(Op op, T x) {
  dense_loop(op, dtype_of<T>, Splat::none)(&x, &x, &x, 1);
  return x;
}

TEST(Landmarks, ExpOfOneIsE) {
  on_every_target([] {
    EXPECT_EQ(result_of(Op::exp, 1.F), std::numbers::e_v<float>);
    EXPECT_EQ(result_of(Op::exp, 1.), std::numbers::e);
  });
}

template <class T>
void expect_exact_powers_of_two() {
  for (int n = Limits<T>::min_exponent - Limits<T>::digits; n <= Limits<T>::max_exponent; ++n)
    EXPECT_EQ(result_of(Op::exp2, static_cast<T>(n)), std::ldexp(T{1}, n)) << n;
}

TEST(Landmarks, WholePowersOfTwoAreExact) {
  on_every_target([] {
    expect_exact_powers_of_two<float>();
    expect_exact_powers_of_two<double>();
  });
}

class Math : public testing::TestWithParam<Op> {};

TEST_P(Math, Float32) { sweep<float>(GetParam()); }

TEST_P(Math, Float64) {
  if (Limits<long double>::digits <= Limits<double>::digits) GTEST_SKIP() << "long double is no wider than double";
  sweep<double>(GetParam());
}

INSTANTIATE_TEST_SUITE_P(, Math, testing::ValuesIn(functions()),
                         [](const testing::TestParamInfo<Op>& test) { return plait::info(test.param).name; });

}  // namespace
}  // namespace plait::cpu::test
