#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include "backends/cpu/samples.hpp"

namespace plait::cpu::test {
namespace {

bool less(const Elements& in, int64_t i, int64_t j) {
  if (is_floating_point(in.dtype())) return std::isnan(in.real(j)) ? !std::isnan(in.real(i)) : in.real(i) < in.real(j);
  if (is_signed_integer(in.dtype())) return static_cast<int64_t>(in.word(i)) < static_cast<int64_t>(in.word(j));
  return in.word(i) < in.word(j);
}

/// Sorts all but the first element of `in`.
void check(Elements in, int64_t rows, int64_t length) {
  for (const bool descending : {false, true}) {
    Elements values(in.dtype(), rows * length), expected_values = values;
    std::vector<int64_t> indices(rows * length), expected_indices = indices;
    for (int64_t first = 0; first < rows * length; first += length) {
      int64_t* order = expected_indices.data() + first;
      std::iota(order, order + length, 0);
      std::stable_sort(order, order + length, [&](int64_t i, int64_t j) {
        return less(in, 1 + first + (descending ? j : i), 1 + first + (descending ? i : j));
      });
      for (int64_t i = 0; i < length; ++i) expected_values.copy(first + i, in, 1 + first + order[i]);
    }
    backend().sort({rows, length, descending, in.access(1), values.at(), indices.data()});
    EXPECT_TRUE(indices == expected_indices && values == expected_values)
        << in.dtype() << ", " << rows << " by " << length << (descending ? ", descending" : "");
  }
}

/// Random numbers, of which half are ties among the awkward ones.
Elements awkward(DType dtype, int64_t count) {
  using Real = std::numeric_limits<double>;
  const double reals[] = {
      0.0,     -0.0,      Real::quiet_NaN(),  -Real::quiet_NaN(), Real::infinity(), -Real::infinity(),
      0x1p-24, -0x1p-133, Real::denorm_min(), -Real::max()};
  const std::uint64_t sign = std::uint64_t{1} << (8 * element_size(dtype) - 1);
  const std::uint64_t words[] = {0, 1, ~std::uint64_t{0}, sign, sign - 1};
  std::mt19937_64 engine(7);
  Elements elements = Elements::random(dtype, count, engine);
  for (int64_t i = 0; i < count; ++i) {
    if (engine() % 2 == 0) continue;
    elements.set(i, is_floating_point(dtype) ? Scalar(reals[engine() % 10]) : Scalar(words[engine() % 5]));
  }
  return elements;
}

TEST(Sort, MatchesAStableSortAtEachLimit) {
  for (const DType dtype : all_dtypes()) {
    for (const int64_t length : {1, 2, 7, 64, 65, 300}) check(awkward(dtype, 1 + 3 * length), 3, length);
    for (const int64_t length : {kSmallElements - 1, kSmallElements}) check(awkward(dtype, 1 + length), 1, length);
  }
}

TEST(Sort, KeysThatShareBytes) {
  for (const int64_t length : {int64_t{100}, kSmallElements}) {
    for (const int64_t scale : {0, 1, 256, 65537}) {
      Elements in(int64, 1 + length);
      for (int64_t i = 0; i <= length; ++i) in.set(i, i * 37 % 200 * scale);
      check(in, 1, length);
    }
  }
}

TEST(Sort, RowsInParallel) {
  const Threads scope(3);
  for (const int64_t length : {int64_t{20}, int64_t{500}, kSmallElements}) {
    const int64_t rows = 4 * kSmallElements / length;
    check(awkward(float32, 1 + rows * length), rows, length);
  }
}

}  // namespace
}  // namespace plait::cpu::test
