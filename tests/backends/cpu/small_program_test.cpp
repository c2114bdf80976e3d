// Counts allocations by replacing operator new, which is why this is a program of its own.

#include <gtest/gtest.h>

#include <cstdlib>
#include <new>
#include <vector>

#include "backends/cpu/cpu.hpp"
#include "core/limits.hpp"

namespace {
thread_local int allocations = 0;
}  // namespace

// Out of line, or GCC sees `free` meet `new` and warns.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace plait {
namespace {

TEST(SmallProgram, AllocatesNothingHoweverLong) {
  const Shape shape{90, 91};
  ASSERT_LT(numel(shape), kSmallElements);
  std::vector<Float16> in(numel(shape), Float16(1));
  std::vector<Float16> out(numel(shape));
  std::vector<int64_t> places(numel(shape));
  for (DimSet reduced = 0; reduced < 4; ++reduced) {
    Program program;
    program.shape = shape;
    std::uint8_t step = program.load({in.data(), float16, 0, {1, 90}});
    while (program.steps.size() < Program::kMostSteps) step = program.apply(Op::mul, float16, step, step / 2);
    program.outputs.push_back({{out.data(), float16, 0, dense_strides(shape)}, step});
    program.reduced = reduced;
    if (reduced != 0) program.reductions.push_back({Reduce::argmax, step, int64, places.data()});

    const int before = allocations;
    cpu::backend().run(program);
    EXPECT_EQ(allocations, before);
    EXPECT_EQ(static_cast<float>(out.back()), 1);
  }
}

}  // namespace
}  // namespace plait
