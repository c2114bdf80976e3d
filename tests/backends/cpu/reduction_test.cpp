#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/program_case.hpp"
#include "backends/cpu/simd_targets.hpp"
#include "backends/cpu/small.hpp"

namespace plait::cpu::test {
namespace {

// Between them, over every set of dimensions: rows and columns that are short, ragged, wider than a tile and longer
// than a chunk.
const Shape kReducedShapes[] = {{},        {1, 1},     {7},          {1000},      {40001},
                                {128, 10}, {9001, 3},  {3, 17001},   {70, 300},   {37, 1100},
                                {5, 7, 9}, {20, 3, 4}, {3, 601, 10}, {6, 5, 700}, {4, 3, 1, 5, 18}};

constexpr Reduce kKinds[] = {Reduce::sum, Reduce::prod, Reduce::min, Reduce::max, Reduce::argmin, Reduce::argmax};

template <class F>
void for_each_reduced_set(const F& f) {
  int seed = 0;
  for (const Shape& shape : kReducedShapes)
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

// Large enough to be read where they lie, in the order of memory, and in several passes.
const Shape kLargeShapes[] = {{131, 150}, {3, 17001},   {6001, 3},    {17, 1100},
                              {1030, 19}, {5, 130, 33}, {7, 20, 141}, {3, 18, 19, 20}};

/// Of one input in `lie`, cast as the library casts it.
Case lone_reduction(const Shape& shape, DimSet reduced, int seed, Reduce kind, DType dtype, Lie lie) {
  Case c(shape, seed, reduced);
  const bool totals = kind <= Reduce::prod;
  const Numbers numbers = kind == Reduce::prod                              ? Numbers::signs
                          : totals && is_floating_point(dtype)              ? Numbers::whole
                          : seed % 2 == 0 && compute_type(dtype) == float32 ? Numbers::real
                                                                            : Numbers::awkward;
  const DType accumulator = !totals ? dtype : is_floating_point(dtype) ? compute_type(dtype) : int64;
  const auto x = c.input(dtype, lie, numbers);
  c.reduce(kind, accumulator == dtype ? x : c.program.apply(Op::cast, accumulator, x),
           is_arg(kind) ? int64 : accumulator);
  return c;
}

TEST(Reduction, OfOneInputOfAnyDtypeHoweverItLies) {
  int seed = 0;
  for (const Shape& shape : kLargeShapes) {
    for (DimSet reduced = 1; reduced <= all_dims(shape.size()); ++reduced) {
      for (const Lie lie :
           {Lie::dense, Lie::padded, Lie::permuted, Lie::permuted, Lie::broadcast, Lie::reversed, Lie::permuted}) {
        // The counts of lies, kinds and dtypes share no factor, so they meet in every way.
        ++seed;
        const Threads threads(seed % 5 == 0 ? 1 : 3);
        SCOPED_TRACE(seed);
        lone_reduction(shape, reduced, seed / 6, kKinds[seed % 6], static_cast<DType>(seed % kDTypeCount), lie).check();
      }
    }
  }
}

TEST(Reduction, OfOneNarrowInputAtEveryLength) {
  for (int length = 1; length < 300; ++length) {
    for (const DType dtype : {bool_, uint8, int8, int16, float16, bfloat16, float32}) {
      const DimSet reduced = 1 + length / 6 % 2;
      lone_reduction({5, length}, reduced, length / 12, kKinds[length % 6], dtype, Lie::padded).check();
    }
  }
}

TEST(Reduction, NarrowTotalsDoNotOverflow) {
  for (const DType dtype : {uint8, int8, int16, int32}) {
    for (const DimSet reduced : {1, 2, 3}) {
      Case c(reduced == 1 ? Shape{300, 140} : Shape{2, 70000}, 0, reduced);
      const auto x = c.input(dtype);
      const Access& in = c.program.inputs[0];
      for (int64_t i = 0; i < numel(c.program.shape); ++i)
        store_scalar(static_cast<char*>(in.memory) + (in.offset + i) * element_size(dtype), dtype, iinfo(dtype).max);
      c.reduce(Reduce::sum, c.program.apply(Op::cast, int64, x), int64);
      c.check();
    }
  }
}

TEST(Reduction, InfinitiesOfBothSignsAreNoNaN) {
  for (const DimSet reduced : {1, 2}) {
    for (const Reduce kind : {Reduce::min, Reduce::max, Reduce::argmax}) {
      Case c({70, 70}, 0, reduced);
      const auto x = c.input(float32, Lie::dense, Numbers::signs);
      float* elements = static_cast<float*>(c.program.inputs[0].memory) + c.program.inputs[0].offset;
      for (int64_t i = 0; i < 70 * 70; i += 3) elements[i] *= std::numeric_limits<float>::infinity();
      c.reduce(kind, x, is_arg(kind) ? int64 : float32);
      c.check();
    }
  }
}

TEST(Reduction, StopsAtTheFirstBoolThatDecides) {
  constexpr int64_t kLength = 500'000;
  const Threads threads(3);
  for (const int64_t rows : {1, 2, 4}) {
    for (const Reduce kind : {Reduce::min, Reduce::max, Reduce::argmin, Reduce::argmax}) {
      const bool wanted = kind == Reduce::max || kind == Reduce::argmax;
      for (const int64_t first : {int64_t{0}, int64_t{16383}, int64_t{16384}, int64_t{250'001}, kLength - 1, kLength}) {
        // Only the last row has any, from `first` on.
        std::vector<std::uint8_t> truths(rows * kLength, !wanted);
        for (int64_t i = first; i < kLength; i += 9001) truths[(rows - 1) * kLength + i] = wanted;
        Case c({rows, kLength}, 0, 2);
        std::uint8_t x = c.program.load({truths.data(), bool_, 0, {kLength, 1}});
        if (rows == 2) x = c.program.apply(Op::bit_and, bool_, x, x);
        const auto* got = static_cast<const int64_t*>(c.reduce(kind, x, int64));
        c.run();
        std::vector<int64_t> expected(rows, is_arg(kind) ? 0 : !wanted);
        if (first < kLength) expected.back() = is_arg(kind) ? first : wanted;
        EXPECT_EQ(std::vector(got, got + rows), expected) << first;
      }
    }
  }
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

TEST(Reduction, FollowsMemoryWithAnOutputThatLiesAsItsInput) {
  const Threads threads(3);
  int seed = 0;
  for (const Shape& shape : kLargeShapes) {
    for (DimSet reduced = 1; reduced <= all_dims(shape.size()); ++reduced) {
      Case c(shape, ++seed, reduced);
      Program& p = c.program;
      const auto x = c.input(float32, Lie::permuted, Numbers::whole);
      const auto shifted = p.apply(Op::add, float32, x, p.constant(float32, 2));
      p.outputs.push_back({p.inputs[0], shifted});
      const Reduce kind = std::array{Reduce::sum, Reduce::max, Reduce::sum, Reduce::argmin}[seed % 4];
      c.reduce(kind, shifted, is_arg(kind) ? int64 : float32);
      c.check();
    }
  }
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

TEST(Reduction, BitsOfALoneSumDoNotDependOnItsStrides) {
  std::vector<Shape> shapes(std::begin(kLargeShapes), std::end(kLargeShapes));
  for (const int64_t length : {4, 7, 16, 31, 45, 64, 67, 255, 257, 300}) shapes.push_back({16400 / length + 1, length});
  shapes.push_back({150, 131});
  shapes.push_back({130, 150});
  shapes.push_back({40, 120, 2, 2});
  shapes.push_back({1100, 131});
  int seed = 0;
  for (const Shape& shape : shapes) {
    for (DimSet reduced = 1; reduced <= all_dims(shape.size()); ++reduced) {
      for (const Lie lie : {Lie::permuted, Lie::permuted, Lie::padded, Lie::broadcast}) {
        const DType dtype = std::array{float32, float64, float32, float16, bfloat16}[++seed % 5];
        const DType wide = compute_type(dtype);
        Case strided(shape, seed, reduced);
        // A kernel may do the squaring.
        const auto term = [&](Case& c, std::uint8_t x) {
          return seed % 7 < 3 ? c.program.apply(Op::mul, dtype, x, x) : x;
        };
        const auto x = term(strided, strided.input(dtype, lie, Numbers::real));
        Case copy(shape, seed);
        Case dense(shape, seed, reduced);
        const auto widened =
            copy.program.apply(Op::cast, wide, term(copy, copy.program.load(strided.program.inputs[0])));
        const void* first = strided.reduce(Reduce::sum, x, wide);
        const void* second = dense.reduce(Reduce::sum, dense.program.load(copy.output(widened)), wide);
        copy.run();
        on_every_target([&] {
          const Threads threads(1 + seed % 3);
          strided.run();
          const Threads others(3 - seed % 2);
          dense.run();
          EXPECT_EQ(std::memcmp(first, second, result_count(shape, reduced) * element_size(wide)), 0)
              << shape << " " << reduced << " " << dtype;
        });
      }
    }
  }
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
    for (const Shape& shape : std::initializer_list<Shape>{
             {1, 1}, {1, 3}, {1, 15}, {1, 16}, {1, 37}, {1, 256}, {1, 257}, {1, 1500}, {1, 8192}, {15, 9}, {500, 16}}) {
      for (const DType dtype : {float32, float64, int32, int64, uint64, bool_}) {
        for (const Reduce kind : kKinds) {
          if (kind == Reduce::prod && dtype == bool_) continue;
          const DType accumulator = kind == Reduce::sum && (dtype == int32 || dtype == bool_) ? int64 : dtype;
          const DType result = is_arg(kind) ? int64 : accumulator;
          Case c(shape, shape[1], 2);
          const auto x = c.input(dtype, Lie::dense, is_floating_point(dtype) ? Numbers::real : Numbers::awkward);
          const void* expected = c.reduce(kind, c.program.apply(Op::cast, accumulator, x), result);
          c.run();
          const Access& in = c.program.inputs[0];
          std::vector<Constant> got(shape[0]);
          ASSERT_TRUE(reduce_dense({kind, dtype, accumulator, result, shape[0], shape[1]},
                                   static_cast<char*>(in.memory) + in.offset * element_size(dtype), got.data()));
          EXPECT_EQ(std::memcmp(got.data(), expected, shape[0] * element_size(result)), 0) << shape << " of " << dtype;
        }
      }
    }
  });
}

TEST(ReduceDense, DeclinesWhatItHasNoLoopFor) {
  Constant elements[64]{};
  EXPECT_FALSE(reduce_dense({Reduce::sum, float16, float16, float16, 1, 1}, elements, elements));
  EXPECT_FALSE(reduce_dense({Reduce::max, float32, bool_, bool_, 1, 1}, elements, elements));
  EXPECT_FALSE(reduce_dense({Reduce::sum, float32, float32, float32, 32, 2}, elements, elements));
}

}  // namespace
}  // namespace plait::cpu::test
