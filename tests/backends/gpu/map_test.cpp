#include <plait/errors.hpp>

#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

TEST_P(DeviceTest, OneKernelServesEveryLayoutSizeAndScalar) {
  for (const auto& [first, second] : {std::pair{float32, int16}, {bfloat16, uint8}, {float64, bool_}}) {
    const int64_t built = device().kernels_built();
    for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
      Program program;
      const int64_t rank = pick(0, 4);
      for (int64_t d = 0; d < rank; ++d)
        program.shape.push_back(pick(0, 1) == 0 ? pick(1, 4) : pick(1, rank > 2 ? 12 : 200));
      SCOPED_TRACE(program.shape);
      const auto x = program.load(scrambled(first, program.shape, true));
      const auto y = program.load(scrambled(second, program.shape, true));
      const auto scaled = program.apply(Op::mul, first, x, program.constant(compute_type(first), pick(1, 999) / 7.));
      store(program, program.apply(Op::add, first, scaled, program.apply(Op::cast, first, y)),
            scrambled(first, program.shape, false));
      store(program, program.apply(Op::cast, second, x), scrambled(second, program.shape, false));
      on_both(program);
      expect_all_same();
    }
    EXPECT_LE(device().kernels_built() - built, 1);
  }
}

TEST_P(DeviceTest, CopiesTransposesAndHighRanks) {
  const auto copy = [&](const Shape& shape, const Access& from) {
    SCOPED_TRACE(shape);
    Program program;
    program.shape = shape;
    store(program, program.load(from), blank(int32, shape));
    on_both(program);
    expect_all_same();
  };
  copy({517, 333}, {keep(random(int32, 517 * 333)).memory, int32, 0, {1, 517}});
  copy({3, 64, 256}, {keep(random(int32, 3 * 64 * 256)).memory, int32, 0, {64 * 256, 1, 64}});
  for (int trial = 0; trial < 20; ++trial) {
    const Shape shape = {2, 3, 1, 2, 5, 2, 3, 2, 2, 1, 3, 7};
    copy(shape, scrambled(int32, shape, true, 0, 1 << 30));
  }
}

TEST_P(DeviceTest, OutputsMayLieOnInputs) {
  Program program;
  program.shape = {4099};
  const Access a = keep(random(float16, 4099), program.shape);
  const Access b = keep(random(float16, 4099), program.shape);
  const auto old_a = program.load(a);
  const auto old_b = program.load(b);
  store(program, old_b, a);
  store(program, old_a, b);
  on_both(program);
  expect_all_same();
}

// The far strides need 64-bit indices, and with them the arguments outgrow what a launch can carry on any device.
TEST_P(DeviceTest, RunsTheLargestProgram) {
  Program program;
  program.shape = {2, 3, 2, 2, 5};
  auto total = program.position({nullptr, int64, int64_t{1} << 40, {int64_t{1} << 50, -(int64_t{1} << 33), 7, 0, -1}});
  while (program.inputs.size() < Program::kMostInputs)
    total = program.apply(Op::add, int64, total, program.load(scrambled(int64, program.shape, true)));
  while (program.steps.size() + 2 <= Program::kMostSteps) {
    total = program.apply(program.steps.size() % 4 == 1 ? Op::mul : Op::add, int64, total,
                          program.constant(int64, 2 * pick(1, 99) + 1));
    if (program.steps.size() % 8 == 1 && program.outputs.size() + 1 < Program::kMostOutputs)
      store(program, total, scrambled(int64, program.shape, false));
  }
  store(program, total, blank(int64, program.shape));
  on_both(program);
  expect_all_same();
}

TEST_P(DeviceTest, ReachesPastFourBillionElements) {
  if (!is_gpu()) GTEST_SKIP();
  constexpr int64_t kCount = (int64_t{1} << 32) + 1003;
  void* memory = nullptr;
  try {
    memory = device().allocate(kCount);
  } catch (const StorageError&) {
    GTEST_SKIP();
  }
  Program fill;
  fill.shape = {kCount};
  const auto place = fill.position({nullptr, int64, 0, {1}});
  store(fill, fill.apply(Op::cast, uint8, fill.apply(Op::div, int64, place, fill.constant(int64, kCount / 2 - 1))),
        {memory, uint8, 0, {1}});
  device().run(fill);

  Program find;
  find.shape = {kCount};
  find.reduced = 1;
  const auto x = find.apply(Op::cast, int64, find.load({memory, uint8, 0, {1}}));
  void* sum = blank(int64, {}).memory;
  void* peak = blank(int64, {}).memory;
  find.reductions = {{Reduce::sum, x, int64, for_device(sum)}, {Reduce::argmax, x, int64, for_device(peak)}};
  device().run(find);
  EXPECT_EQ(fetch(sum).word(0), kCount / 2 - 1 + 2 * 3);
  EXPECT_EQ(fetch(peak).word(0), kCount - 3);
  device().release(memory, kCount);
  device().empty_cache();
}

}  // namespace
}  // namespace plait::gpu::test
