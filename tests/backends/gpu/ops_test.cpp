#include "backends/gpu/device_test.hpp"

// Compiling is what takes the time, so each Program here holds as many operations as it has room for.
namespace plait::gpu::test {
namespace {

constexpr DType kComputeTypes[] = {int32, int64, uint64, float32, float64};

bool applies(Op op, DType dtype) {
  if (info(op).arity == 0 || op == Op::cast) return false;
  if (op == Op::philox) return dtype == int64;
  return info(op).domain != (is_floating_point(dtype) ? Domain::integer : Domain::floating);
}

// Each side is within 4 ULP of the truth. Near its zeros lgamma is accurate only in absolute terms.
Tolerance tolerance(Op op, DType dtype) {
  if (!is_floating_point(dtype)) return {};
  if (op == Op::lgamma) return {8, 8 * finfo(dtype).eps};
  if (op == Op::minimum || op == Op::maximum) return {.ulps = 0.1};  // either zero will do
  const bool is_exact = (op < Op::exp || op > Op::lgamma) && op != Op::pow && op != Op::atan2;
  return {.ulps = is_exact ? 0. : 8.};
}

TEST_P(DeviceTest, EveryOpAgreesOnEveryPairOfAwkwardNumbers) {
  for (const DType dtype : kComputeTypes) {
    std::vector<Op> ops;
    for (int op = 0; op < kOpCount; ++op)
      if (applies(static_cast<Op>(op), dtype)) ops.push_back(static_cast<Op>(op));
    const Elements numbers = awkward(dtype);
    void* memory = keep(numbers).memory;
    for (std::size_t first = 0; first < ops.size(); first += Program::kMostOutputs) {
      Program program;
      program.shape = {numbers.size(), numbers.size()};
      const auto x = program.load({memory, dtype, 0, {1, 0}});
      const auto y = program.load({memory, dtype, 0, {0, 1}});
      for (std::size_t i = first; i < std::min(first + Program::kMostOutputs, ops.size()); ++i) {
        const DType result = is_comparison(ops[i]) ? bool_ : dtype;
        const auto step = ops[i] == Op::where
                              ? program.apply(Op::where, dtype, program.apply(Op::lt, bool_, y, x), x, y)
                              : program.apply(ops[i], result, x, y);
        store(program, step, blank(result, program.shape));
      }
      on_both(program);
      for (std::size_t i = 0; i < program.outputs.size(); ++i) {
        SCOPED_TRACE(info(ops[first + i]).name);
        expect_same(program.outputs[i].target.memory, tolerance(ops[first + i], dtype));
      }
    }
  }
}

TEST_P(DeviceTest, EveryComputeTypeCastsToEveryDType) {
  for (const DType from : kComputeTypes) {
    SCOPED_TRACE(from);
    const Elements numbers = awkward(from);
    Program program;
    program.shape = {numbers.size()};
    const auto x = program.load(keep(numbers, program.shape));
    for (const DType to : all_dtypes()) store(program, program.apply(Op::cast, to, x), blank(to, program.shape));
    on_both(program);
    expect_all_same();
  }
}

TEST_P(DeviceTest, NarrowStepsRoundOrWrapInsideAChain) {
  Program program;
  program.shape = {1001};
  for (const DType dtype : all_dtypes()) {
    if (dtype == compute_type(dtype)) continue;
    const auto x = program.load(keep(random(dtype, 1001), program.shape));
    const auto y = program.load(keep(random(dtype, 1001), program.shape));
    const auto sum = program.apply(Op::add, dtype, program.apply(Op::mul, dtype, x, y), x);
    store(program, program.apply(Op::cast, compute_type(dtype), sum), blank(compute_type(dtype), program.shape));
    store(program, program.apply(Op::div, dtype, sum, y), blank(dtype, program.shape));
  }
  on_both(program);
  expect_all_same();
}

TEST_P(DeviceTest, EveryHalfPrecisionNumberLoadsAndEveryTieRounds) {
  constexpr int64_t kCount = 1 << 16;
  Program program;
  program.shape = {kCount, 3};
  for (const DType dtype : {float16, bfloat16}) {
    Elements all(dtype, kCount + 1);
    for (int64_t i = 0; i <= kCount; ++i) *static_cast<std::uint16_t*>(all.at(i)) = static_cast<std::uint16_t>(i);
    Elements ties(float32, 3 * kCount);
    for (int64_t i = 0; i < kCount; ++i) {
      const auto tie = static_cast<float>((all.real(i) + all.real(i + 1)) / 2);
      ties.set(3 * i, std::nextafter(tie, 0.F));
      ties.set(3 * i + 1, tie);
      ties.set(3 * i + 2, std::nextafter(tie, 2 * tie));
    }
    const auto loaded = program.load({keep(all).memory, dtype, 0, {1, 0}});
    store(program, program.apply(Op::cast, float32, loaded), blank(float32, program.shape));
    store(program, program.apply(Op::cast, dtype, program.load(keep(ties, program.shape))),
          blank(dtype, program.shape));
  }
  on_both(program);
  expect_all_same();
}

TEST_P(DeviceTest, ProductsAreRoundedBeforeTheyAreAdded) {
  Program program;
  program.shape = {1000};
  for (const DType dtype : {float32, float64}) {
    const auto x = program.load(keep(random(dtype, 1000), program.shape));
    const auto product = program.apply(Op::mul, dtype, x, program.constant(dtype, 0.1));
    store(program, program.apply(Op::add, dtype, product, x), blank(dtype, program.shape));
  }
  on_both(program);
  expect_all_same();
}

TEST_P(DeviceTest, PhiloxGivesThePublishedWordsAndTheCpusStream) {
  for (const int64_t start : {int64_t{0}, int64_t{0xfffffff0}, int64_t{-500}}) {
    Program program;
    program.shape = {1000};
    const auto counter = program.position({nullptr, int64, start, {1}});
    const auto key = program.constant(int64, start * 0x12345677);
    void* words = store(program, program.apply(Op::philox, int64, counter, key), blank(int64, program.shape));
    on_both(program);
    EXPECT_TRUE(start != 0 || fetch(words).word(0) == 0xe169c58d6627e8d5);
    expect_all_same();
  }
}

}  // namespace
}  // namespace plait::gpu::test
