#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

Shape kept_shape(const Program& program) {
  Shape kept;
  for (std::size_t d = 0; d < program.shape.size(); ++d)
    if (!contains(program.reduced, d)) kept.push_back(program.shape[d]);
  return kept;
}

// Full, inner, outer and short reductions, in one pass and in several.
const std::pair<Shape, DimSet> kShapes[] = {
    {{}, 0},         {{1}, 1},          {{7}, 0},         {{300007}, 1},       {{3, 70001}, 2},
    {{70001, 3}, 1}, {{40000, 2}, 2},   {{2, 40000}, 1},  {{513, 257}, 1},     {{513, 257}, 2},
    {{9001, 40}, 1}, {{33, 5, 900}, 5}, {{9, 700, 6}, 2}, {{16, 8, 7, 7}, 13}, {{5, 6, 7, 8}, 10}};

TEST_P(DeviceTest, OneKernelReducesOverAnyDimensionsAndStoresToo) {
  for (const DType dtype : {float32, int8}) {
    const int64_t built = device().kernels_built();
    for (const auto& [shape, reduced] : kShapes) {
      for (int trial = 0; trial < 4 && !HasFailure(); ++trial) {
        SCOPED_TRACE(testing::Message() << shape << " over " << reduced << ", trial " << trial);
        Program program;
        program.shape = shape;
        program.reduced = reduced;
        const Access input =
            trial == 0 ? keep(whole(dtype, numel(shape), 1, 50), shape) : scrambled(dtype, shape, true, 1, 50);
        const auto x = program.load(input);
        const auto negated = program.apply(Op::neg, dtype, x);
        store(program, negated, blank(dtype, shape));
        const auto add = [&](Reduce kind, std::uint8_t step, DType result) {
          program.reductions.push_back({kind, step, result, blank(result, kept_shape(program)).memory});
        };
        add(Reduce::sum, x, compute_type(dtype));
        add(Reduce::max, negated, dtype);
        if (dtype == float32) add(Reduce::argmin, x, int64);
        on_both(program);
        expect_all_same();
      }
    }
    EXPECT_LE(device().kernels_built() - built, 1);
  }
}

TEST_P(DeviceTest, EveryReductionAgreesOnAwkwardNumbers) {
  for (const DType dtype : {float64, int64, uint64}) {
    const Elements numbers = awkward(dtype);
    for (const auto& [rows, length] : {std::pair<int64_t, int64_t>{3000, 1}, {3000, 3}, {200, 40}, {2, 30000}}) {
      Elements drawn(dtype, rows * length);
      for (int64_t i = 0; i < drawn.size(); ++i) drawn.copy(i, numbers, pick(0, numbers.size() - 1));
      Program program;
      program.shape = {rows, length};
      program.reduced = 2;
      const auto x = program.load(keep(drawn, program.shape));
      const auto add = [&](Reduce kind, std::uint8_t step) {
        const DType result = is_arg(kind) ? int64 : dtype;
        program.reductions.push_back({kind, step, result, blank(result, kept_shape(program)).memory});
      };
      for (const Reduce kind : {Reduce::min, Reduce::max, Reduce::argmin, Reduce::argmax}) add(kind, x);
      // A floating product is the same in any order only while nothing is rounded. Odd integers never reach zero.
      const auto one = program.constant(dtype, 1);
      add(Reduce::prod, dtype == float64 ? program.apply(Op::where, dtype, program.apply(Op::lt, bool_, x, one),
                                                         program.constant(dtype, -1), one)
                                         : program.apply(Op::bit_or, dtype, x, one));
      on_both(program);
      for (const Reduction& reduction : program.reductions) expect_same(reduction.memory, {.ulps = 0.1});
    }
  }
}

TEST_P(DeviceTest, LongSumsAreAccurateAndRepeatable) {
  constexpr int64_t kLength = 1 << 22;
  for (const bool outer : {false, true}) {
    Program program;
    program.shape = outer ? Shape{kLength, 4} : Shape{4, kLength};
    program.reduced = outer ? 1 : 2;
    Elements tenths(float16, 4);
    for (int i = 0; i < 4; ++i) tenths.set(i, 0.1 * (i + 1));
    const auto x = program.load({keep(tenths).memory, float16, 0, outer ? Shape{0, 1} : Shape{1, 0}});
    const auto third =
        program.apply(Op::div, float32, program.apply(Op::cast, float32, x), program.constant(float32, 3));
    void* sums = blank(float32, {4}).memory;
    program.reductions = {{Reduce::sum, third, float32, sums}, {Reduce::sum, x, bfloat16, blank(bfloat16, {4}).memory}};
    on_both(program);
    const Elements first = fetch(sums);
    // No element goes through more than 128 additions, each of which is off by half an ULP at most.
    for (int i = 0; i < 4; ++i)
      EXPECT_NEAR(first.real(i) / kLength / (static_cast<float>(tenths.real(i)) / 3), 1, 64 * finfo(float32).eps);
    expect_same(program.reductions[1].memory, {.ulps = 1});
    on_both(program);
    EXPECT_EQ(fetch(sums), first);
  }
}

TEST_P(DeviceTest, ManyReductionsSeeTheInputBeforeItIsOverwritten) {
  Program program;
  program.shape = {5, 301};
  program.reduced = 2;
  const Access data = keep(random(int32, 5 * 301), program.shape);
  const auto x = program.load(data);
  store(program, program.apply(Op::neg, int32, x), data);
  for (int i = 0; i < 17; ++i) program.reductions.push_back({Reduce::sum, x, int32, blank(int32, {5}).memory});
  on_both(program);
  expect_all_same();
}

TEST_P(DeviceTest, ReducesWithSixtyFourBitIndices) {
  Program program;
  program.shape = {3, 50000, 2};
  program.reduced = 2;
  const auto x = program.position({nullptr, int64, 5, {int64_t{1} << 40, int64_t{1} << 20, -3}});
  program.reductions = {{Reduce::sum, x, int64, blank(int64, {3, 2}).memory},
                        {Reduce::argmax, x, int64, blank(int64, {3, 2}).memory}};
  on_both(program);
  expect_all_same();
}

}  // namespace
}  // namespace plait::gpu::test
