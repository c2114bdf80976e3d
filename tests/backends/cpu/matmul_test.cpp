#include "backends/cpu/matmul/matmul.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include "backends/cpu/matmul/plan.hpp"
#include "backends/cpu/samples.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::test {
namespace {

enum class Order : std::uint8_t { rows, columns, padded_rows, stepped, reversed, same_row, same_column };
constexpr Order kDenseOrders[] = {Order::rows, Order::columns};
constexpr Order kOrders[] = {Order::rows,     Order::columns,  Order::padded_rows, Order::stepped,
                             Order::reversed, Order::same_row, Order::same_column};

struct Case {
  DType dtype;
  int64_t m, n, k;
  Order a = Order::rows, b = Order::rows;
  Shape batch = {};
  DimSet a_broadcast = 0, b_broadcast = 0;
};

struct Operand {
  Layout layout;
  Elements elements;

  Access access() { return elements.access(layout.offset, layout.strides); }
};

Operand make_operand(const Case& c, int64_t rows, int64_t cols, Order order, DimSet broadcast,
                     std::mt19937_64& engine) {
  const Shape matrix_strides[] = {{cols, 1}, {1, rows}, {cols + 131, 1}, {3 * cols, 2}, {-cols, -1}, {0, 1}, {1, 0}};
  Layout layout{{rows, cols}, matrix_strides[static_cast<int>(order)], 0};
  for (std::size_t d = c.batch.size(); d-- > 0;) {
    const auto [first, last] = layout.reach();
    layout.shape.insert_at(0, c.batch[d]);
    layout.strides.insert_at(0, contains(broadcast, d) ? 0 : last - first + 1);
  }
  const auto [first, last] = layout.reach();
  layout.offset = 1 - first;  // never aligned
  return {layout, Elements::random(c.dtype, last - first + 2, engine)};
}

Elements multiply(const Case& c, Operand& a, Operand& b, int threads) {
  const Threads scope(threads);
  Elements out(c.dtype, numel(c.batch) * c.m * c.n);
  Product product{c.batch, c.m, c.n, c.k, a.access(), b.access(), out.at()};
  backend().matmul(product);
  return out;
}

/// The operand's elements in row-major order.
template <class T>
std::vector<T> densely(Operand& operand, T (Elements::*read)(int64_t) const) {
  std::vector<T> dense(operand.layout.numel());
  const Access access = operand.access();
  for (int64_t i = 0; i < dense.size(); ++i)
    dense[i] = (operand.elements.*read)(position_of(i, operand.layout.shape, access));
  return dense;
}

/// Calls `visit(element, x, y)` for every term of every result.
template <class T, class Visit>
void for_each_term(const Case& c, const std::vector<T>& a, const std::vector<T>& b, Visit visit) {
  for (int64_t row = 0; row < numel(c.batch) * c.m; ++row) {
    for (int64_t p = 0; p < c.k; ++p) {
      const T* b_row = &b[(row / c.m * c.k + p) * c.n];
      for (int64_t j = 0; j < c.n; ++j) visit(row * c.n + j, a[row * c.k + p], b_row[j]);
    }
  }
}

struct Reference {
  std::vector<double> values, tolerances;
};

/// A sum of k products in any order is within k * eps / 2 of the sum of their magnitudes, and so is this reference.
/// A half-precision result is then rounded once.
Reference floating_reference(const Case& c, Operand& a, Operand& b) {
  const int64_t count = numel(c.batch) * c.m * c.n;
  Reference reference{std::vector<double>(count), std::vector<double>(count)};
  for_each_term(c, densely(a, &Elements::real), densely(b, &Elements::real), [&](int64_t i, double x, double y) {
    reference.values[i] += x * y;
    reference.tolerances[i] += std::abs(x * y);
  });
  const FloatInfo stored = finfo(c.dtype);
  for (int64_t i = 0; i < count; ++i) {
    reference.tolerances[i] *= c.k * finfo(compute_type(c.dtype)).eps;
    if (is_half(c.dtype))
      reference.tolerances[i] += std::max(std::abs(reference.values[i]), stored.tiny) * stored.eps / 2;
  }
  return reference;
}

Elements integer_reference(const Case& c, Operand& a, Operand& b) {
  std::vector<std::uint64_t> sums(numel(c.batch) * c.m * c.n);
  for_each_term(c, densely(a, &Elements::word), densely(b, &Elements::word),
                [&](int64_t i, std::uint64_t x, std::uint64_t y) { sums[i] += x * y; });
  Elements expected(c.dtype, sums.size());
  for (int64_t i = 0; i < sums.size(); ++i) expected.set(i, sums[i]);
  return expected;
}

void check(const Case& c) {
  if (testing::Test::HasFailure()) return;
  SCOPED_TRACE(testing::Message() << c.dtype << " batch " << c.batch << " m " << c.m << " n " << c.n << " k " << c.k
                                  << " orders " << static_cast<int>(c.a) << ", " << static_cast<int>(c.b));
  std::mt19937_64 engine(c.m * 31 + c.n * 17 + c.k);
  Operand a = make_operand(c, c.m, c.k, c.a, c.a_broadcast, engine);
  Operand b = make_operand(c, c.k, c.n, c.b, c.b_broadcast, engine);
  if (!is_floating_point(c.dtype)) {
    const Elements expected = integer_reference(c, a, b);
    return on_every_target([&] { ASSERT_TRUE(multiply(c, a, b, 1) == expected); });
  }
  const Reference expected = floating_reference(c, a, b);
  on_every_target([&] {
    const Elements out = multiply(c, a, b, 1);
    for (int64_t i = 0; i < out.size(); ++i) ASSERT_NEAR(out.real(i), expected.values[i], expected.tolerances[i]) << i;
  });
}

// m, n and k that between them take every path: packed, streamed, dots, split along k, several blocks each way.
constexpr int64_t kShapes[][3] = {{1, 1, 1},     {5, 7, 3},      {32, 32, 32}, {33, 31, 32}, {1, 1, 5003},
                                  {1, 300, 531}, {301, 1, 70},   {301, 1, 5},  {3, 270, 77}, {7, 130, 91},
                                  {70, 3, 300},  {50, 10, 130},  {55, 70, 1},  {85, 89, 90}, {2, 5, 9001},
                                  {9, 9, 900},   {14, 290, 270}, {260, 20, 40}};

TEST(Matmul, EachTargetHasItsOwnKernels) {
  std::vector<const gemm::KernelTable*> tables;
  on_every_target([&] {
    EXPECT_EQ(std::count(tables.begin(), tables.end(), &gemm::kernel_table()), 0);
    tables.push_back(&gemm::kernel_table());
  });
}

TEST(Matmul, EveryTileShape) {
  for (const DType dtype : {float32, float64, int32, int64})
    for (int64_t m = 1; m <= 9; ++m)
      for (int64_t n = 1; n <= 66; ++n) check({dtype, m, n, 1 + (m + n) % 9});
}

TEST(Matmul, RaggedTilesAccumulateAcrossBlocksOfK) {
  for (const DType dtype : {float32, float64})
    for (int64_t n = 1; n <= 35; ++n) check({dtype, 13, n, 257, Order::columns, Order::rows});
}

TEST(Matmul, EveryDotTileAndTail) {
  for (const DType dtype : {float32, float64, int32, int64})
    for (int64_t m = 1; m <= 4; ++m)
      for (int64_t n = 1; n <= 6; ++n)
        for (const int64_t k : {31, 32, 33, 47, 64, 79, 2049}) check({dtype, m, n, k, Order::rows, Order::columns});
}

TEST(Matmul, EveryDTypeOnEveryPath) {
  for (const DType dtype : kNumberTypes)
    for (const auto& [m, n, k] : kShapes)
      for (const Order a : kDenseOrders)
        for (const Order b : kDenseOrders) check({dtype, m, n, k, a, b});
}

TEST(Matmul, AnyStrides) {
  std::mt19937_64 engine(1);
  for (const Order a : kOrders) {
    for (const Order b : kOrders) {
      for (const auto& [m, n, k] : kShapes)
        if (m * n * k < 100'000) check({engine() % 2 == 0 ? float32 : kNumberTypes[engine() % 12], m, n, k, a, b});
    }
  }
}

TEST(Matmul, BatchesBroadcast) {
  for (const DType dtype : {float32, bfloat16, int64})
    for (const auto& [m, n, k] : {std::array<int64_t, 3>{4, 4, 4}, {1, 9, 40}, {7, 1, 40}, {1, 1, 33}, {13, 17, 5}})
      for (const DimSet a_broadcast : {0, 1, 4, 5})
        for (const DimSet b_broadcast : {0, 1, 4, 5})
          for (const Order a : kDenseOrders)
            check({dtype, m, n, k, a, Order::rows, {2, 1, 3}, a_broadcast, b_broadcast});
  check({float32, 3, 4, 9000, Order::rows, Order::rows, {2, 2}, 1, 0});
  for (const Order b : kOrders) check({float32, 3, 5, 4, Order::rows, b, {4, 30}, 1, 0});
}

TEST(Matmul, AddsABiasToTheFinishedSums) {
  std::mt19937_64 engine(5);
  for (const DType dtype : {float32, float64, float16, bfloat16}) {
    for (const auto& [m, n, k] : kShapes) {
      for (const Order order : kDenseOrders) {
        if (n == 1) continue;
        const Case c{dtype, m, n, k, Order::rows, order};
        Operand a = make_operand(c, m, k, c.a, 0, engine), b = make_operand(c, k, n, c.b, 0, engine);
        Elements bias = Elements::random(compute_type(dtype), n, engine);
        const Reference reference = is_half(dtype) ? floating_reference(c, a, b) : Reference();
        on_every_target([&, m = m, n = n, k = k] {
          const Elements plain = multiply(c, a, b, 1);
          Elements out(dtype, m * n), expected(dtype, m * n);
          Product product{{}, m, n, k, a.access(), b.access(), out.at()};
          if (dtype == float64) {
            matmul_and_add(product, static_cast<const double*>(bias.at()));
          } else {
            matmul_and_add(product, static_cast<const float*>(bias.at()));
          }
          for (int64_t i = 0; i < m * n; ++i) {
            expected.set(i, plain.real(i) + bias.real(i % n));
            if (!is_half(dtype)) continue;
            ASSERT_NEAR(out.real(i), reference.values[i] + bias.real(i % n),
                        reference.tolerances[i] + std::abs(bias.real(i % n)) * finfo(dtype).eps);
          }
          ASSERT_TRUE(is_half(dtype) || out == expected) << dtype << " " << m << " " << n << " " << k;
        });
      }
    }
  }
}

TEST(Matmul, WidensEveryHalfPrecisionNumberExactly) {
  constexpr int64_t kCount = 1 << 16;
  for (const DType dtype : {float16, bfloat16}) {
    Elements one(dtype, 1), all(dtype, kCount), out(dtype, kCount);
    one.set(0, 1);
    std::iota(static_cast<std::uint16_t*>(all.at()), static_cast<std::uint16_t*>(all.at()) + kCount, 0);
    on_every_target([&] {
      Product product{{}, 1, kCount, 1, one.access(0, {1, 1}), all.access(0, {kCount, 1}), out.at()};
      backend().matmul(product);
      for (int64_t i = 0; i < kCount; ++i)
        ASSERT_TRUE(std::isnan(all.real(i)) ? std::isnan(out.real(i)) : out.real(i) == all.real(i)) << i;
    });
  }
}

TEST(Matmul, SeveralTasksEachWay) {
  check({float32, 1100, 18, 20});
  check({float32, 20, 600, 520});
  check({float16, 250, 1100, 9});
  check({float64, 100, 130, 600, Order::columns, Order::columns});
}

TEST(Matmul, SameBitsAtAnyThreadCount) {
  std::vector<Case> cases = {{float32, 1, 1, 300'000},
                             {float32, 1, 700, 800},
                             {float32, 1000, 3, 700},
                             {float32, 5, 1001, 300, Order::rows, Order::columns},
                             {float32, 131, 259, 300, Order::columns, Order::rows},
                             {float32, 20, 20, 20'000},
                             {float32, 16, 17, 18, Order::rows, Order::rows, {101}},
                             {float64, 150, 75, 290, Order::rows, Order::columns},
                             {float16, 140, 150, 160},
                             {float16, 2, 1003, 700},
                             {bfloat16, 4, 1003, 700, Order::rows, Order::columns},
                             {float32, 3, 3, 3, Order::rows, Order::rows, {7, 1500}},
                             {int8, 140, 150, 160}};
  std::mt19937_64 engine(2);
  for (const Case& c : cases) {
    Operand a = make_operand(c, c.m, c.k, c.a, 0, engine), b = make_operand(c, c.k, c.n, c.b, 0, engine);
    const Elements serial = multiply(c, a, b, 1);
    for (const int threads : {2, 3})
      EXPECT_TRUE(multiply(c, a, b, threads) == serial) << c.m << " " << c.n << " " << c.k << " on " << threads;
  }
}

TEST(Matmul, NonFiniteValuesReachOnlyTheirOwnResults) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    for (const Order order : kDenseOrders) {
      for (int64_t p = 0; p < 67; ++p) {
        const Case c{dtype, 2, 19, 67, Order::rows, order};
        std::mt19937_64 engine(3);
        Operand a = make_operand(c, c.m, c.k, c.a, 0, engine), b = make_operand(c, c.k, c.n, c.b, 0, engine);
        const double special = p % 2 == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
        b.elements.set(position_of(p * c.n + 17, b.layout.shape, b.access()), special);
        on_every_target([&] {
          const Elements out = multiply(c, a, b, 1);
          for (int64_t i = 0; i < out.size(); ++i)
            ASSERT_EQ(std::fpclassify(out.real(i)), i % c.n == 17 ? std::fpclassify(special) : FP_NORMAL) << p;
        });
      }
    }
  }
}

TEST(Matmul, LongSumsStayAccurate) {
  // Summed in one chain, or one for each lane, these would be wrong in the second or third digit.
  constexpr int64_t kLength = 1 << 22;
  Elements tenth(float32, 1), ones(float32, 9), out(float32, 9);
  tenth.set(0, 0.1);
  for (int64_t i = 0; i < 9; ++i) ones.set(i, 1);
  for (const int64_t n : {1, 9}) {
    Product product{{}, 1, n, kLength, tenth.access(0, {0, 0}), ones.access(0, {0, 1}), out.at()};
    backend().matmul(product);
    // The most that 256 + 64 + 8 additions can lose: a tile's depth, the parts, and the lanes. A lone result's
    // chains are longer, but it is held to the same.
    EXPECT_NEAR(out.real(0) / (kLength * tenth.real(0)), 1, 328 * finfo(float32).eps / 2);
  }
}

TEST(MatmulPlan, SmallOperandsFitTheStackOnEveryTarget) {
  std::mt19937_64 engine(4);
  const auto size = [&](int64_t most) { return 1 + static_cast<int64_t>(engine() % most >> engine() % 8); };
  for (int trial = 0; trial < 20'000; ++trial) {
    const int64_t k = size(kSmallElements - 1), m = size((kSmallElements - 1) / k), n = size((kSmallElements - 1) / k);
    const bool a_rows = engine() % 2 == 0, b_rows = engine() % 2 == 0;
    const gemm::Problem problem{
        1, m, n, k, a_rows ? k : 1, a_rows ? 1 : m, b_rows ? n : 1, b_rows ? 1 : k, 1 << engine() % 4};
    const int64_t bytes = problem.sum_size();
    for (const auto& [vector_bytes, vectors] : {std::pair{16, 2}, {16, 4}, {32, 2}, {64, 4}}) {
      const gemm::Plan plan = gemm::make_plan(problem, {vector_bytes / bytes, vectors * vector_bytes / bytes});
      ASSERT_TRUE(gemm::fits_stack(problem, plan)) << m << " " << n << " " << k;
      ASSERT_EQ(plan.parts, 1);
    }
  }
}

}  // namespace
}  // namespace plait::cpu::test
