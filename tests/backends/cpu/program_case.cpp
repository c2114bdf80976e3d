#include "backends/cpu/program_case.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/reference_program.hpp"
#include "backends/cpu/simd_targets.hpp"

namespace plait::cpu::test {
namespace {

constexpr int64_t kGuard = 17;

bool may_pick_either_zero(const Program& program) {
  return std::any_of(program.steps.begin(), program.steps.end(),
                     [](const Step& step) { return step.op == Op::minimum || step.op == Op::maximum; }) ||
         !program.reductions.empty();
}

}  // namespace

Case::Case(const Shape& shape, std::uint64_t seed, DimSet reduced) : random_(seed) {
  program.shape = shape;
  program.reduced = reduced;
}

Scalar Case::number(DType dtype, Numbers numbers) {
  if (numbers == Numbers::whole) return pick(7) - 3;
  if (numbers == Numbers::signs) return 2 * pick(2) - 1;
  if (numbers == Numbers::real) return static_cast<double>(random_()) * 0x1p-64;
  if (dtype == bool_) return pick(2);
  if (pick(3) == 0) {
    const std::uint64_t bits = random_();
    return load_scalar(&bits, dtype);
  }
  if (is_integer(dtype)) {
    const IntegerInfo limits = iinfo(dtype);
    const Scalar edges[] = {0, 1, -1, 2, limits.min, limits.max, 31, 32, 63, 64};
    return pick(2) == 0 ? edges[pick(std::size(edges))] : pick(41) - 20;
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const FloatInfo limits = finfo(dtype);
  const double edges[] = {0,      0.5,    1,      2.5,    65504,     65520,        0x1p-25,    0x1.8p-24,
                          0x1p31, 0x1p32, 0x1p63, 0x1p64, kInfinity, std::nan(""), limits.max, limits.tiny / 4};
  const double size = pick(2) == 0 ? edges[pick(std::size(edges))] : static_cast<double>(pick(3000)) / 10;
  return pick(2) == 0 ? size : -size;
}

void* Case::allocate(DType dtype, int64_t count, Numbers numbers) {
  const std::size_t size = element_size(dtype);
  std::vector<char> bytes((count + 2 * kGuard) * size);
  for (std::size_t at = 0; at < bytes.size(); at += size) store_scalar(&bytes[at], dtype, number(dtype, numbers));
  blocks_.push_back({dtype, std::move(bytes)});
  return &blocks_.back().bytes[kGuard * size];
}

Access Case::operand(DType dtype, Lie lie, Numbers numbers) {
  const Shape& shape = program.shape;
  std::vector<std::size_t> inside_out(shape.size());
  std::iota(inside_out.rbegin(), inside_out.rend(), 0);
  if (lie == Lie::permuted && shape.size() > 1) {
    std::swap(inside_out[0], inside_out[1 + pick(shape.size() - 1)]);
    std::shuffle(inside_out.begin() + 1, inside_out.end(), random_);
  }
  Layout layout{shape, shape, 0};
  int64_t stride = lie == Lie::stepped ? 2 + pick(3) : 1;
  for (const std::size_t d : inside_out) {
    const bool repeats = lie == Lie::uniform || (lie == Lie::broadcast && pick(2) == 0);
    layout.strides[d] = repeats ? 0 : lie == Lie::reversed && pick(3) != 0 ? -stride : stride;
    if (!repeats) stride *= shape[d] + (lie == Lie::padded ? pick(3) : 0);
  }
  const auto [first, last] = layout.reach();
  return {allocate(dtype, last - first + 2, numbers), dtype, 1 - first, layout.strides};
}

std::uint8_t Case::input(DType dtype, Lie lie, Numbers numbers) { return program.load(operand(dtype, lie, numbers)); }

Access Case::output(std::uint8_t step, Lie lie) {
  program.outputs.push_back({operand(program.steps[step].dtype, lie, Numbers::whole), step});
  return program.outputs.back().target;
}

const void* Case::reduce(Reduce kind, std::uint8_t step, DType dtype) {
  int64_t count = 1;
  for (std::size_t d = 0; d < program.shape.size(); ++d)
    if (!contains(program.reduced, d)) count *= program.shape[d];
  program.reductions.push_back({kind, step, dtype, allocate(dtype, count, Numbers::whole)});
  return program.reductions.back().memory;
}

void Case::run() const {
  Program copy = program;
  backend().run(copy);
}

void Case::check() {
  const std::vector<Block> before = blocks_;
  run_reference(program);
  const std::vector<Block> expected = blocks_;
  const auto run_afresh = [&](int64_t least_to_generate) {
    for (std::size_t b = 0; b < blocks_.size(); ++b)
      std::copy(before[b].bytes.begin(), before[b].bytes.end(), blocks_[b].bytes.begin());
    const GenerateFrom generate_from(least_to_generate);
    run();
  };
  on_every_target([&] {
    run_afresh(std::numeric_limits<int64_t>::max());
    expect_memory(expected, may_pick_either_zero(program));
    if (!kernels().runs_generated) return;
    SCOPED_TRACE("generated");
    const std::vector<Block> precompiled = blocks_;
    run_afresh(1);
    expect_memory(precompiled, false);
  });
}

void Case::expect_memory(const std::vector<Block>& expected, bool either_zero) const {
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto& [dtype, bytes] = blocks_[b];
    if (bytes == expected[b].bytes) continue;
    const std::size_t size = element_size(dtype);
    for (std::size_t at = 0; at < bytes.size(); at += size) {
      if (std::memcmp(&bytes[at], &expected[b].bytes[at], size) == 0) continue;
      const auto got = load_scalar(&bytes[at], dtype).to<double>();
      const auto wanted = load_scalar(&expected[b].bytes[at], dtype).to<double>();
      if (std::isnan(got) && std::isnan(wanted)) continue;
      if (either_zero && is_floating_point(dtype) && got == 0 && wanted == 0) continue;
      FAIL() << "element " << static_cast<int64_t>(at / size) - kGuard << " of block " << b << " (" << dtype << ") is "
             << testing::PrintToString(got) << ", not " << testing::PrintToString(wanted) << "; shape " << program.shape
             << ", reduced set " << program.reduced;
    }
  }
}

}  // namespace plait::cpu::test
