// Elementwise Programs against the scalar reference. math_test.cpp has the functions that are not exact.

#include <gtest/gtest.h>

#include <cstring>
#include <numeric>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/program_case.hpp"
#include "backends/cpu/reference_program.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::test {
namespace {

/// The unary and binary operations that take `dtype` and whose results are fixed to the bit.
std::vector<Op> exact_ops(DType dtype) {
  std::vector<Op> ops;
  const bool floating = is_floating_point(dtype);
  for (int i = static_cast<int>(Op::neg); i < static_cast<int>(Op::where); ++i) {
    const auto op = static_cast<Op>(i);
    const bool inexact = (op >= Op::exp && op <= Op::lgamma) || op == Op::pow || op == Op::atan2;
    if (info(op).domain == (floating ? Domain::integer : Domain::floating) || (floating && inexact)) continue;
    if (op != Op::philox || dtype == int64) ops.push_back(op);
  }
  return ops;
}

std::uint8_t apply(Case& c, Op op, std::uint8_t a, std::uint8_t b) {
  return c.program.apply(op, is_comparison(op) ? bool_ : c.program.steps[a].dtype, a, b);
}

TEST(Interpreter, EveryOperationOnEveryDtype) {
  for (const DType dtype : all_dtypes()) {
    for (const Op op : exact_ops(dtype)) {
      SCOPED_TRACE(testing::Message() << info(op).name << " of " << dtype);
      Case c({701}, 1);
      const auto a = c.input(dtype);
      const auto b = c.input(dtype);
      c.output(apply(c, op, a, b));
      for (int i = 0; i < 3; ++i) {
        const auto single = c.input(dtype, Lie::uniform);
        c.output(apply(c, op, a, single));
        c.output(apply(c, op, single, b));
      }
      c.output(apply(c, op, c.input(dtype, Lie::uniform), c.input(dtype, Lie::uniform)));
      c.check();
    }
  }
}

TEST(Interpreter, NarrowIntegersWithWiderNumbersAndResults) {
  for (const DType dtype : {bool_, int8, uint8, int16, uint16, uint32}) {
    const DType wide = compute_type(dtype);
    for (const Op op : exact_ops(dtype)) {
      SCOPED_TRACE(testing::Message() << info(op).name << " of " << dtype);
      for (const DType result : {dtype, wide, dtype == int8 ? uint8 : dtype == uint32 ? int64 : int8}) {
        Case c({67}, 1);
        Program& p = c.program;
        const DType gives = is_comparison(op) ? bool_ : result;
        const auto x = c.input(dtype);
        c.output(p.apply(op, gives, x, c.input(dtype)));
        for (const int64_t number : {-32769L, -128L, -1L, 1L, 7L, 8L, 128L, 256L, 65535L, 65539L, (1L << 32) + 3}) {
          const auto constant = p.constant(wide, round_to(wide, number));
          c.output(p.apply(op, gives, x, constant));
          c.output(p.apply(op, gives, constant, x));
        }
        c.check();
      }
    }
  }
}

TEST(Interpreter, DivisionOfIntegersOfEverySize) {
  for (const DType dtype : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    for (std::size_t bits = 0; bits < 8 * element_size(dtype); ++bits) {
      SCOPED_TRACE(testing::Message() << bits << " bits of " << dtype);
      Case c({bits % 8 == 2 ? 300 : 70}, bits);
      Program& p = c.program;
      const auto constant = [&](std::uint64_t n) { return p.constant(compute_type(dtype), round_to(dtype, n)); };
      const auto x = c.input(dtype);
      const auto shrunk = [&](std::uint8_t step) { return apply(c, Op::shift_right, step, constant(bits)); };
      const auto dividend = shrunk(x);
      const auto divisor = apply(c, Op::bit_or, shrunk(c.input(dtype)), constant(1));
      const std::uint64_t power = std::uint64_t{1} << bits;
      for (const Op op : {Op::div, Op::fmod}) {
        c.output(apply(c, op, dividend, divisor));
        for (const std::uint64_t n : {power - 1, power, power + 1, power / 3 * 5, -power, ~power})
          c.output(apply(c, op, x, constant(n)));
      }
      c.check();
    }
  }
}

TEST(Interpreter, ShortRowsOfEveryLength) {
  for (const DType dtype : {uint8, int16, float32, int64}) {
    for (int64_t columns = 2; columns <= 130 / element_size(dtype); ++columns) {
      for (const Shape& strides : {Shape{1, 0}, Shape{0, 1}, Shape{1, 37}, Shape{columns + 1, 1}, Shape{-1, 0}}) {
        Case c({37, columns + 1}, columns);
        Access from = c.operand(dtype, Lie::dense, Numbers::whole);
        from.offset += strides[0] < 0 ? 36 : 0;
        from.strides = strides;
        c.program.shape.back() = columns;
        c.output(c.program.load(from), columns % 5 == 0 ? Lie::padded : Lie::dense);
        c.check();
      }
    }
  }
}

TEST(Interpreter, EveryCast) {
  for (const DType from : all_dtypes()) {
    SCOPED_TRACE(to_string(from));
    for (const Lie lie : {Lie::dense, Lie::uniform}) {
      Case c({lie == Lie::dense ? 3001 : 5}, 2);
      const auto x = c.input(from, lie);
      for (const DType to : all_dtypes()) c.output(c.program.apply(Op::cast, to, x));
      c.check();
    }
  }
}

TEST(Interpreter, EveryHalfAndEveryTieBetweenTwo) {
  for (const DType half : {float16, bfloat16}) {
    Case c({1 << 16}, 3);
    const Access all = c.operand(half);
    for (int bits = 0; bits < 1 << 16; ++bits) static_cast<std::uint16_t*>(all.memory)[all.offset + bits] = bits;
    Access next = all;
    ++next.offset;
    Program& p = c.program;
    const auto wide = p.apply(Op::cast, float32, p.load(all));
    const auto sum = p.apply(Op::add, float32, wide, p.load(next));
    c.output(wide);
    c.output(p.apply(Op::cast, half, wide));
    c.output(p.apply(Op::mul, half, sum, p.constant(float32, 0.5)));
    c.check();
  }
}

TEST(Interpreter, Where) {
  for (const DType dtype : all_dtypes()) {
    SCOPED_TRACE(to_string(dtype));
    for (int uniform = 0; uniform < 8; ++uniform) {
      Case c({131}, uniform);
      const auto input = [&](DType of, int bit) {
        return c.input(of, (uniform & bit) != 0 ? Lie::uniform : Lie::dense);
      };
      const auto condition = input(bool_, 1);
      const auto a = input(dtype, 2);
      c.output(c.program.apply(Op::where, dtype, condition, a, input(dtype, 4)));
      c.output(c.program.apply(Op::where, dtype, condition, a, c.program.constant(compute_type(dtype), 300)));
      c.output(c.program.apply(Op::where, dtype, c.program.constant(bool_, true), a, a));
      c.check();
    }
  }
}

TEST(Interpreter, EveryTailLengthInPlace) {
  for (const DType dtype : {float32, float64, float16, int32, int64, uint8}) {
    for (int64_t length = 1; length < 270; ++length) {
      Case c({length}, length);
      Program& p = c.program;
      const Access target = c.operand(dtype);
      const auto x = p.load(target);
      const auto y = c.input(dtype);
      c.output(p.apply(Op::where, dtype, apply(c, Op::lt, x, y), apply(c, Op::fmod, x, y), y));
      const auto product = apply(c, Op::mul, x, y);
      p.outputs.push_back({target, length % 3 == 0 ? product : apply(c, Op::sub, x, product)});
      c.check();
    }
  }
}

TEST(Interpreter, EveryPairOfArithmeticRoundsTwice) {
  constexpr Op kArithmetic[] = {Op::add, Op::sub, Op::mul, Op::div};
  // Each half has an operation, the side that the running value is on, and an array or a splat on the other.
  constexpr int kHalves = 16;
  for (const DType dtype : {float32, float64}) {
    for (int pair = 0; pair < kHalves * kHalves; ++pair) {
      Case c({pair % 8 == 0 ? 1030 : 260 + pair % 67}, pair);
      std::uint8_t running = c.input(dtype);
      for (const int half : {pair / kHalves, pair % kHalves}) {
        const auto other = (half & 1) != 0 ? c.program.constant(dtype, 0.3) : c.input(dtype);
        running = (half & 2) != 0 ? apply(c, kArithmetic[half / 4], running, other)
                                  : apply(c, kArithmetic[half / 4], other, running);
      }
      c.output(running);
      c.check();
    }
  }
}

const Shape kShapes[] = {{},
                         {1},
                         {1, 1, 1},
                         {5},
                         {2500},
                         {7, 9},
                         {700, 2},
                         {3, 700},
                         {65, 1, 33},
                         {3, 1030},
                         {40, 300},
                         {4, 5, 6, 7},
                         {131, 197},
                         {9, 31, 70},
                         {5000, 2, 2},
                         {3, 20000},
                         {2, 1, 3, 2, 2, 3, 2, 2}};

TEST(Interpreter, CopiesBetweenAnyStrides) {
  int seed = 0;
  for (const Shape& shape : kShapes) {
    for (const DType dtype : {uint8, bfloat16, float32, int64}) {
      for (int from = 0; from < 7; ++from) {
        Case c(shape, ++seed);
        const auto x = c.input(dtype, static_cast<Lie>(from), Numbers::whole);
        c.output(x, c.pick(2) == 0 ? Lie::dense : c.any_output_lie());
        c.check();
      }
    }
  }
}

TEST(Interpreter, PositionsInAnyStrides) {
  int seed = 0;
  for (const Shape& shape : kShapes) {
    for (int lie = 0; lie < 7; ++lie) {
      Case c(shape, ++seed);
      Access access = c.operand(uint8, static_cast<Lie>(lie), Numbers::whole);
      access.memory = nullptr;
      c.output(c.program.position(access));
      c.check();
    }
  }
}

/// Adds `count` steps that read any earlier ones, and favour the last so that runs of arithmetic arise.
void add_random_steps(Case& c, DType dtype, int count) {
  Program& p = c.program;
  const auto earlier = [&](DType wanted) -> std::uint8_t {
    const std::uint8_t step = c.pick(2) == 0 ? p.steps.size() - 1 : c.pick(p.steps.size());
    return p.steps[step].dtype == wanted ? step : p.apply(Op::cast, wanted, step);
  };
  const std::size_t end = p.steps.size() + count;
  while (p.steps.size() < end) {
    constexpr Op kOps[] = {Op::add, Op::sub, Op::mul, Op::div, Op::add, Op::sub, Op::mul, Op::abs, Op::lt, Op::where};
    const Op op = kOps[c.pick(std::size(kOps))];
    const DType of = c.pick(8) == 0 ? static_cast<DType>(c.pick(kDTypeCount)) : dtype;
    std::uint8_t a = earlier(of);
    std::uint8_t b = c.pick(3) == 0 ? p.constant(compute_type(of), 1.5 + c.pick(3)) : earlier(of);
    if (c.pick(2) == 0) std::swap(a, b);
    if (op == Op::where) {
      p.apply(op, of, earlier(bool_), a, b);
    } else {
      p.apply(op, op == Op::lt ? bool_ : of, a, b);
    }
  }
}

TEST(Interpreter, RandomPrograms) {
  for (int seed = 0; seed < 340; ++seed) {
    SCOPED_TRACE(seed);
    const Threads threads(seed % 2 == 0 ? 1 : 3);
    Case c(kShapes[seed % std::size(kShapes)], seed);
    Program& p = c.program;
    const DType dtype = std::array{float32, float32, float64, int32, float16}[c.pick(5)];
    const int64_t writable = 1 + c.pick(2);
    for (int64_t i = 0; i < writable; ++i) c.input(dtype, c.any_output_lie(), Numbers::real);
    for (int64_t i = c.pick(3); i > 0; --i) c.input(dtype, c.any_lie(), Numbers::whole);
    add_random_steps(c, dtype, 1 + c.pick(14));
    c.output(p.steps.size() - 1, c.any_output_lie());
    if (c.pick(2) == 0) c.output(c.pick(p.steps.size()), c.any_output_lie());
    for (int64_t i = 0; i < writable; ++i)
      if (c.pick(2) == 0) p.outputs.push_back({p.inputs[i], p.apply(Op::cast, dtype, c.pick(p.steps.size()))});
    c.check();
  }
}

TEST(Interpreter, OutputsMaySwapTheirInputs) {
  for (const Lie lie : {Lie::dense, Lie::padded}) {
    Case c({5, 1500}, 4);
    const auto a = c.input(float32, lie);
    const auto b = c.input(float32, lie);
    c.program.outputs.push_back({c.program.inputs[0], b});
    c.program.outputs.push_back({c.program.inputs[1], a});
    c.check();
  }
}

TEST(Interpreter, TheLargestPrograms) {
  for (const DType dtype : {float64, float16}) {
    Case c({3, 401}, 5);
    Program& p = c.program;
    while (p.inputs.size() < Program::kMostInputs) c.input(dtype, c.any_lie(), Numbers::real);
    // Every product is alive until all have been made.
    for (int i = 0; i < 113; ++i) apply(c, Op::mul, c.pick(Program::kMostInputs), c.pick(Program::kMostInputs));
    for (std::size_t s = Program::kMostInputs; p.steps.size() < Program::kMostSteps; ++s)
      apply(c, Op::sub, s, p.steps.size() - 1);
    while (p.outputs.size() < Program::kMostOutputs)
      c.output(p.steps.size() - 1 - p.outputs.size(), c.any_output_lie());
    c.check();
  }
}

TEST(Interpreter, LargeProgramsOnThreads) {
  const Threads threads(3);
  for (int lie = 0; lie < 6; ++lie) {
    Case copy({517, 389}, lie);
    copy.output(copy.input(float32, static_cast<Lie>(lie), Numbers::real));
    copy.check();
    Case c({517, 389}, lie);
    const auto a = c.input(float32, static_cast<Lie>(lie), Numbers::real);
    c.output(apply(c, Op::add, apply(c, Op::mul, a, a), c.input(float32, Lie::dense, Numbers::real)));
    c.check();
  }
}

TEST(Interpreter, OperandsLargerThanAnyCache) {
  const int64_t length = 7'000'003;
  std::vector<int64_t> numbers(length);
  std::iota(numbers.begin(), numbers.end(), 0);
  Case c({length}, 8, 1);
  Program& p = c.program;
  const auto x = p.load({numbers.data(), int64, 0, {1}});
  const auto odd = p.apply(Op::add, int64, p.apply(Op::add, int64, x, x), p.constant(int64, 1));
  p.outputs.push_back({p.inputs[0], odd});
  const auto* sum = static_cast<const int64_t*>(c.reduce(Reduce::sum, odd, int64));
  c.run();
  EXPECT_EQ(*sum, length * length);
  EXPECT_EQ(std::accumulate(numbers.begin(), numbers.end(), int64_t{0}), length * length);
}

TEST(Interpreter, SeveralTransposedInputs) {
  const Threads threads(3);
  for (const Shape& shape : {Shape{70, 90}, Shape{19, 2100}, Shape{3, 21, 300}}) {
    for (const DType dtype : {uint8, float16, float32, float64}) {
      Case c(shape, 7);
      std::uint8_t sum = c.input(dtype, Lie::dense, Numbers::whole);
      for (int i = 0; i < 3; ++i) sum = apply(c, Op::add, sum, c.input(dtype, Lie::permuted, Numbers::whole));
      c.output(sum);
      c.check();
    }
  }
}

TEST(Interpreter, PhiloxGivesThePublishedWords) {
  // Random123's known answers. A Program can ask only for the first; the others vouch for the reference.
  using Words = std::array<std::uint32_t, 4>;
  EXPECT_EQ(philox4x32({}, {}), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox4x32({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox4x32({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
  on_every_target([] {
    Case c({}, 6);
    const auto zero = c.program.constant(int64, 0);
    const Access out = c.output(c.program.apply(Op::philox, int64, zero, zero));
    c.run();
    EXPECT_EQ(static_cast<const std::uint64_t*>(out.memory)[out.offset], 0xe169c58d6627e8d5U);
  });
}

TEST(DenseLoop, HasTheBitsOfAProgram) {
  on_every_target([] {
    for (const DType dtype : all_dtypes()) {
      for (int i = 0; i < kOpCount; ++i) {
        for (const Splat splat : {Splat::none, Splat::first, Splat::second}) {
          const auto op = static_cast<Op>(i);
          const DenseLoop loop = dense_loop(op, dtype, splat);
          if (loop == nullptr) continue;
          Case c({3 + i}, i);
          const auto a = c.input(dtype, splat == Splat::first ? Lie::uniform : Lie::dense, Numbers::whole);
          const auto b = c.input(dtype, splat == Splat::second ? Lie::uniform : Lie::dense, Numbers::whole);
          const Access out = c.output(c.program.apply(op, dtype, a, b));
          c.run();
          const std::size_t size = element_size(dtype);
          const auto first = [&](const Access& x) { return static_cast<const char*>(x.memory) + x.offset * size; };
          std::vector<char> direct((3 + i) * size);
          loop(direct.data(), first(c.program.inputs[0]), info(op).arity == 2 ? first(c.program.inputs[1]) : nullptr,
               3 + i);
          EXPECT_EQ(std::memcmp(direct.data(), first(out), direct.size()), 0) << info(op).name << " of " << dtype;
        }
      }
    }
  });
}

TEST(DenseLoop, ExistsWhereOneLoopIsEnough) {
  EXPECT_NE(dense_loop(Op::add, float32, Splat::second), nullptr);
  EXPECT_NE(dense_loop(Op::tanh, float64, Splat::none), nullptr);
  EXPECT_EQ(dense_loop(Op::add, float16, Splat::none), nullptr);
  EXPECT_EQ(dense_loop(Op::lt, float32, Splat::none), nullptr);
}

}  // namespace
}  // namespace plait::cpu::test
