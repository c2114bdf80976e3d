#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/program_case.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::test {
namespace {

// Between them, over every set of dimensions: rows and columns that are short, ragged, wider than a tile and longer
// than a chunk.
const Shape kShapes[] = {{},        {1, 1},     {7},          {1000},      {40001},
                         {128, 10}, {9001, 3},  {3, 17001},   {70, 300},   {37, 1100},
                         {5, 7, 9}, {20, 3, 4}, {3, 601, 10}, {6, 5, 700}, {4, 3, 1, 5, 18}};

template <class F>
void for_each_reduced_set(const F& f) {
  int seed = 0;
  for (const Shape& shape : kShapes)
    for (DimSet reduced = 0; reduced <= all_dims(shape.size()); ++reduced) f(shape, reduced, ++seed);
}

int64_t result_count(const Shape& shape, DimSet reduced) {
  int64_t count = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) count *= contains(reduced, d) ? 1 : shape[d];
  return count;
}

void reduce_every_way(Case& c, DType dtype) {
  const auto whole = c.input(dtype, c.any_lie(), Numbers::whole);
  c.reduce(Reduce::sum, whole, compute_type(dtype));
  c.reduce(Reduce::prod, c.input(dtype, c.any_lie(), Numbers::signs), compute_type(dtype));
  // Many ties, few, and NaNs.
  const Numbers numbers = std::array{Numbers::whole, Numbers::real, Numbers::awkward}[c.pick(3)];
  const auto x = c.input(dtype, c.any_lie(), numbers);
  for (const Reduce kind : {Reduce::min, Reduce::max}) c.reduce(kind, x, dtype);
  for (const Reduce kind : {Reduce::argmin, Reduce::argmax}) c.reduce(kind, x, int64);
}

TEST(Reduction, EveryKindOverEverySetOfDimensions) {
  for_each_reduced_set([](const Shape& shape, DimSet reduced, int seed) {
    const Threads threads(seed % 3 == 0 ? 1 : 3);
    for (const DType dtype : {float32, std::array{float64, int32, int64, uint64}[seed % 4]}) {
      Case c(shape, seed, reduced);
      reduce_every_way(c, dtype);
      c.check();
    }
  });
}

TEST(Reduction, OfOneDenseInput) {
  for_each_reduced_set([](const Shape& shape, DimSet reduced, int seed) {
    for (const Reduce kind : {Reduce::sum, Reduce::min, Reduce::argmax}) {
      Case c(shape, seed, reduced);
      const auto x = c.input(float32, Lie::dense, kind == Reduce::sum ? Numbers::whole : Numbers::real);
      c.reduce(kind, x, is_arg(kind) ? int64 : float32);
      c.check();
    }
  });
}

TEST(Reduction, EveryDtypeAndLength) {
  for (int64_t length = 1; length < 300; ++length) {
    Case c({3, length}, length, 1 + length % 3);
    const auto dtype = static_cast<DType>(length % kDTypeCount);
    reduce_every_way(c, dtype);
    c.reduce(Reduce::sum, 0, static_cast<DType>(c.pick(kDTypeCount)));
    c.check();
    Case row({length}, length, 1);
    reduce_every_way(row, length % 2 == 0 ? float32 : float64);
    row.check();
  }
}

TEST(Reduction, FindsALoneExtremeOrNaNAnywhere) {
  for (const float lone : {9.F, std::numeric_limits<float>::quiet_NaN()}) {
    for (int64_t place = 0; place < 154; ++place) {
      Case c({77, 2}, place, 1 + 2 * (place % 2));
      const auto x = c.input(float32, Lie::dense, Numbers::real);
      static_cast<float*>(c.program.inputs[0].memory)[c.program.inputs[0].offset + place] = lone;
      for (const Reduce kind : {Reduce::min, Reduce::max}) c.reduce(kind, x, float32);
      for (const Reduce kind : {Reduce::argmin, Reduce::argmax}) c.reduce(kind, x, int64);
      c.check();
    }
  }
}

TEST(Reduction, SharesItsPassWithOutputs) {
  const Threads threads(3);
  for_each_reduced_set([](const Shape& shape, DimSet reduced, int seed) {
    Case c(shape, seed, reduced);
    Program& p = c.program;
    const auto x = c.input(float32, c.any_output_lie(), Numbers::whole);
    const auto product = p.apply(Op::mul, float32, x, c.input(float32, c.any_lie(), Numbers::whole));
    const auto shifted = p.apply(Op::add, float32, product, p.constant(float32, 2));
    p.outputs.push_back({p.inputs[0], shifted});
    c.output(p.apply(Op::lt, bool_, shifted, x), c.any_output_lie());
    for (const auto step : {x, product, shifted}) c.reduce(Reduce::sum, step, float32);
    c.check();
  });
}

TEST(Reduction, BitsDependOnlyOnTheShape) {
  for_each_reduced_set([](const Shape& shape, DimSet reduced, int seed) {
    Case fused(shape, seed, reduced);
    Program& p = fused.program;
    // Enough strided inputs to shorten the tiles.
    std::uint8_t x = fused.input(float32, Lie::permuted, Numbers::real);
    for (int i = seed % 10; i > 0; --i)
      x = p.apply(Op::add, float32, x, fused.input(float32, fused.any_lie(), Numbers::real));
    Case stored(shape, seed, reduced);
    const void* first = fused.reduce(Reduce::sum, x, float32);
    const void* second = stored.reduce(Reduce::sum, stored.program.load(fused.output(x)), float32);
    on_every_target([&] {
      for (const int count : {1, 3}) {
        const Threads threads(count);
        fused.run();
        const Threads others(4 - count);
        stored.run();
        EXPECT_EQ(std::memcmp(first, second, result_count(shape, reduced) * sizeof(float)), 0)
            << shape << " " << reduced;
      }
    });
  });
}

TEST(Reduction, LongSumsAreAccurateAlongAnyDimension) {
  // A constant is the worst case, as its rounding errors do not cancel.
  constexpr int64_t kLength = 3'000'000;
  std::vector<float> tenths(3 * kLength, 0.1F);
  const std::pair<Shape, DimSet> cases[] = {{{kLength, 3}, 1}, {{3, kLength}, 2}, {{1000, 3, kLength / 1000}, 5}};
  for (const auto& [shape, reduced] : cases) {
    Case c(shape, 0, reduced);
    const auto x = c.program.load({tenths.data(), float32, 0, dense_strides(shape)});
    const auto* sums = static_cast<const float*>(c.reduce(Reduce::sum, x, float32));
    on_every_target([&, &shape = shape] {
      std::vector<float> alone;
      for (const int count : {1, 3}) {
        const Threads threads(count);
        c.run();
        if (alone.empty()) alone.assign(sums, sums + 3);
        EXPECT_EQ(alone, std::vector(sums, sums + 3));
        for (const float sum : alone) EXPECT_NEAR(sum / (double{0.1F} * kLength), 1, 1e-6) << shape;
      }
    });
  }
}

TEST(ReduceDense, HasTheBitsOfAProgram) {
  on_every_target([] {
    for (const int64_t count : {1, 3, 15, 16, 37, 256, 257, 1500, 8192}) {
      for (const DType dtype : {float32, float64, int32, int64, uint64}) {
        for (const Reduce kind : {Reduce::sum, Reduce::prod, Reduce::min, Reduce::max}) {
          Case c({count}, count, 1);
          const auto x = c.input(dtype, Lie::dense, is_integer(dtype) ? Numbers::awkward : Numbers::real);
          const void* expected = c.reduce(kind, x, dtype);
          c.run();
          const Access& in = c.program.inputs[0];
          Constant result{};
          ASSERT_TRUE(cpu::reduce_dense(kind, dtype, static_cast<char*>(in.memory) + in.offset * element_size(dtype),
                                        count, &result));
          EXPECT_EQ(std::memcmp(&result, expected, element_size(dtype)), 0) << count << " of " << dtype;
        }
      }
    }
  });
}

TEST(ReduceDense, DeclinesWhatItHasNoLoopFor) {
  Constant element{};
  EXPECT_FALSE(cpu::reduce_dense(Reduce::sum, float16, &element, 1, &element));
  EXPECT_FALSE(cpu::reduce_dense(Reduce::argmax, float32, &element, 1, &element));
}

}  // namespace
}  // namespace plait::test
