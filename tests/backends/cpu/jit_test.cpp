// What is particular to generated loops. `Case::check` runs every other test of the interpreter through them too.

#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <thread>

#include "backends/cpu/interpreter/plan.hpp"
#include "backends/cpu/program_case.hpp"

namespace plait::cpu::test {
namespace {

class GeneratedLoop : public testing::Test {
  void SetUp() override {
    if (!kernels().runs_generated) GTEST_SKIP() << "this processor has no generator";
  }
  GenerateFrom any_size_{1};
};
using GeneratedLoopDeathTest = GeneratedLoop;

/// Each `variant` below 2^16 is a different chain.
std::uint8_t add_chain(Case& c, std::uint8_t x, int variant) {
  constexpr Op kOps[] = {Op::add, Op::sub, Op::mul, Op::maximum};
  const DType dtype = c.program.steps[x].dtype;
  std::uint8_t running = x;
  for (int i = 0; i < 8; ++i, variant /= 4)
    running = c.program.apply(kOps[variant % 4], dtype, running, i % 2 == 0 ? c.program.constant(dtype, 0.7 + i) : x);
  return running;
}

Access with_strides(Case& c, DType dtype, const Shape& strides) {
  Access access = c.operand(dtype, Lie::padded);
  access.strides = strides;
  return access;
}

TEST_F(GeneratedLoop, AChainWithBroadcastsIsOneLoopWithNoBuffer) {
  Case c({40, 100}, 1);
  Program& p = c.program;
  const auto centred = p.apply(Op::sub, float32, c.input(float16), p.load(with_strides(c, float32, {1, 0})));
  const auto scaled = p.apply(Op::mul, float32, centred, p.load(with_strides(c, bfloat16, {0, 1})));
  const auto zero = p.constant(float32, 0);
  c.output(p.apply(Op::where, float32, p.apply(Op::lt, bool_, scaled, zero), zero, scaled), Lie::padded);
  const Plan plan(p);
  EXPECT_EQ(plan.calls, 1);
  EXPECT_EQ(plan.buffers, 0);
  c.check();
}

TEST_F(GeneratedLoop, AFunctionCutsAChainInThree) {
  Case c({1000}, 2);
  c.output(add_chain(c, c.program.apply(Op::exp, float32, add_chain(c, c.input(float32), 27)), 228));
  EXPECT_EQ(Plan(c.program).calls, 3);
}

TEST_F(GeneratedLoop, RowsOfEveryLength) {
  for (const DType dtype : {float32, float64, float16, bfloat16}) {
    for (int64_t width = 7; width < 75; ++width) {
      for (const bool in_place : {false, true}) {
        Case c({3, 4, width}, width);
        Program& p = c.program;
        const auto x = c.input(dtype, Lie::padded);
        const auto sum = p.apply(Op::add, dtype, x, p.load(with_strides(c, dtype, {4, 1, 0})));
        const auto mask = p.apply(Op::bit_xor, bool_, p.apply(Op::le, bool_, sum, x), c.input(bool_, Lie::broadcast));
        const auto chosen = p.apply(Op::where, dtype, mask, sum, p.load(with_strides(c, dtype, {0, 0, 1})));
        c.output(mask, Lie::padded);
        p.outputs.push_back({in_place ? p.inputs[0] : c.operand(dtype, Lie::padded), chosen});
        c.check();
      }
    }
  }
}

TEST_F(GeneratedLoop, EverySecondElementIsReadWhereItLies) {
  for (int64_t width = 16; width < 75; ++width) {
    Case c({3, width}, width);
    const auto alternate = [&] {
      Access access = c.operand(float32, Lie::stepped);
      access.strides.back() = 2;
      return c.program.load(access);
    };
    const auto a = alternate();
    c.output(c.program.apply(Op::sub, float32, a, alternate()), Lie::padded);
    EXPECT_EQ(Plan(c.program).buffers, 0);
    c.check();
  }
}

TEST_F(GeneratedLoop, MoreValuesThanRegisters) {
  for (const int alive : {2, 3, 5, 6, 12, 13, 14, 30}) {
    Case c({5, 77}, alive);
    Program& p = c.program;
    const auto x = c.input(float32, Lie::dense, Numbers::real);
    std::vector<std::uint8_t> terms(alive);
    for (int i = 0; i < alive; ++i) terms[i] = p.apply(Op::div, float32, p.constant(float32, 1 + i), x);
    std::uint8_t sum = x;
    for (const std::uint8_t term : terms)
      sum = p.apply(Op::where, float32, p.apply(Op::lt, bool_, term, p.constant(float32, 30)),
                    p.apply(Op::add, float32, sum, term), p.constant(float32, term));
    c.output(sum);
    c.check();
  }
}

TEST_F(GeneratedLoop, MoreArraysThanRegisters) {
  for (int arrays = 3; arrays <= 14; ++arrays) {
    Case c({3, 53}, arrays);
    std::uint8_t sum = c.input(float64, Lie::padded);
    for (int i = 2; i < arrays; ++i) sum = c.program.apply(Op::add, float64, sum, c.input(float64, Lie::padded));
    c.output(sum, Lie::padded);
    c.check();
  }
}

TEST_F(GeneratedLoop, StreamsLargeResultsWhateverTheirAlignment) {
  const Threads threads(3);
  // The rows start at every offset within a vector.
  constexpr int64_t kRows = 3001;
  constexpr int64_t kWidth = 4999;
  std::vector<float> numbers(kWidth);
  for (int64_t i = 0; i < kWidth; ++i) numbers[i] = i;
  std::vector<float> out(kRows * kWidth + 1, -1);
  Program p;
  p.shape = {kRows, kWidth};
  const auto row = p.apply(Op::mul, float32, p.load({numbers.data(), float32, 0, {1, 0}}), p.constant(float32, kWidth));
  const auto place = p.apply(Op::add, float32, row, p.load({numbers.data(), float32, 0, {0, 1}}));
  p.outputs.push_back({{out.data(), float32, 0, {kWidth, 1}}, place});
  EXPECT_TRUE(Plan(p).ports.back().streamed);
  backend().run(p);
  int64_t wrong = 0;
  for (int64_t i = 0; i < kRows * kWidth; ++i) wrong += out[i] != static_cast<float>(i);
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(out.back(), -1);
}

jit::Loop loop_of_chain(int variant) {
  Case c({50}, variant);
  c.output(add_chain(c, c.input(float64), variant));
  const Plan plan(c.program);
  return plan.generated.empty() ? nullptr : plan.generated[0].loop;
}

TEST_F(GeneratedLoop, ThreadsThatMakeTheSameLoopShareOne) {
  std::array<std::array<jit::Loop, 20>, 4> loops{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(loops.size());
    for (auto& own : loops)
      threads.emplace_back([&own] {
        for (std::size_t i = 0; i < own.size(); ++i) own[i] = loop_of_chain(i);
      });
  }
  EXPECT_NE(loops[0][0], nullptr);
  EXPECT_NE(loops[0][0], loops[0][1]);
  for (const auto& own : loops) EXPECT_EQ(own, loops[0]);
}

/// For a child process: exits with 0 if a new chain is not generated, and is right all the same.
void exit_after_interpreting() {
  Case c({3, 400}, 9);
  c.output(add_chain(c, c.input(float32), 65535));
  const bool interpreted = Plan(c.program).generated.empty();
  c.check();
  std::_Exit(interpreted && !testing::Test::HasFailure() ? 0 : 1);
}

TEST_F(GeneratedLoopDeathTest, LoopsAreBoundedInNumber) {
  const auto fill_up = [] {
    for (int variant = 0; variant < 5000; ++variant) loop_of_chain(variant);
    exit_after_interpreting();
  };
  EXPECT_EXIT(fill_up(), testing::ExitedWithCode(0), "");
}

TEST_F(GeneratedLoopDeathTest, ASystemMayRefuseToRunThem) {
  // Linux 6.3's PR_GET_MDWE and PR_SET_MDWE, with which services are denied memory that becomes executable.
  constexpr int kGet = 66;
  constexpr int kSet = 65;
  if (prctl(kGet, 0, 0, 0, 0) < 0) GTEST_SKIP() << "this kernel cannot refuse";
  const auto refuse = [] {
    prctl(kSet, 1, 0, 0, 0);
    exit_after_interpreting();
  };
  EXPECT_EXIT(refuse(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace plait::cpu::test
