// Brings a Program with reductions into the form `[outer, length, inner]`.

#include "backends/cpu/interpreter/reduce.hpp"

#include <numeric>
#include <utility>

#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {
namespace {

/// Drops a last step that squares an input, if a kernel sums the squares itself. The input is then read where it lies.
bool drop_squaring(Program& program) {
  const Step last = program.steps.back();
  if (program.steps.size() != 2 || last.op != Op::mul || program.steps[0].dtype != last.dtype) return false;
  Reduction& reduction = program.reductions[0];
  const bool only_sums = program.outputs.empty() && program.reductions.size() == 1 && reduction.kind == Reduce::sum;
  if (!only_sums || reduction.step != 1 || !kernels().folds->sum_of_squares[last.dtype].exists()) return false;
  reduction.step = 0;
  program.steps.pop_back();
  return true;
}

/// Sums rows that are the columns of matrices in memory, as a mean over the pixels of a convolution's result does, with
/// no transposition. Returns false, having done nothing, for any other Program.
bool sum_transposed_rows(const Program& program, int64_t length) {
  constexpr int64_t kLeastWidth = 16;
  const Shape& shape = program.shape;
  const Reduction& reduction = program.reductions[0];
  if (program.steps.size() != 1 || program.steps[0].op != Op::load || program.steps[0].dtype != float32 ||
      !program.outputs.empty() || program.reductions.size() > 1 || reduction.kind != Reduce::sum ||
      reduction.dtype != float32 || !is_transposed(program.inputs[0]) || shape.size() > 3 || shape.back() != length ||
      length > kLongestRow || shape[shape.size() - 2] < kLeastWidth)
    return false;
  const Access& x = program.inputs[0];
  const int64_t width = shape[shape.size() - 2], matrices = numel(shape) / (width * length), pitch = x.strides.back();
  const int64_t blocks = divide_up(length, kBlock);
  const auto sum = kernels().folds->sum_columns_as_rows;
  auto* const out = static_cast<float*>(reduction.memory);
  const Scratch<float> partial(blocks > 1 ? matrices * blocks * width : 0);
  share_work(matrices * blocks, numel(shape), 2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i % blocks * kBlock;
      sum((blocks > 1 ? partial.data() : out) + i * width,
          static_cast<const float*>(x.memory) + x.offset + i / blocks * x.strides[0] + row * pitch, pitch,
          std::min(kBlock, length - row), width);
    }
  });
  for (int64_t i = 0; blocks > 1 && i < matrices; ++i)
    sum(out + i * width, partial.data() + i * blocks * width, width, blocks, width);
  return true;
}

}  // namespace

bool keeps_order(const Program& program) {
  return std::any_of(program.reductions.begin(), program.reductions.end(), [&](const Reduction& reduction) {
    return is_ordered(reduction.kind, program.steps[reduction.step].dtype);
  });
}

int64_t strip_width(const Plan& plan, int64_t width, int64_t widest, int64_t bands) {
  constexpr int64_t kUnit = 16, kNarrowest = 64, kLeastShared = 4 * kLongestRow;
  if (plan.elements >= kLeastShared) {
    const int64_t threads = thread_count();
    const int64_t strips = divide_up(width, widest);
    const int64_t shared = round_up(strips, threads / std::gcd(bands, threads));
    const int64_t even = std::max(round_up(divide_up(width, shared), kUnit), kNarrowest);
    if (bands * strips < 4 * threads) widest = std::min(widest, even);
  }
  return even_piece(width, widest, kUnit);
}

void reduce_in_one_pass(Program& program) {
  const Shape& shape = program.shape;
  const std::size_t rank = shape.size();
  const auto is_reduced = [&](std::size_t d) { return contains(program.reduced, d) && shape[d] > 1; };

  // The kept dimensions before `split` are outer, and the others inner.
  std::size_t split = 0;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  for (std::size_t d = 0; d < rank; ++d) {
    if (is_reduced(d)) {
      split = d;
      length *= shape[d];
      outer *= std::exchange(inner, 1);
    } else {
      inner *= shape[d];
    }
  }
  if (folds_side_by_side(outer, length, inner)) {
    split = 0;
    inner *= std::exchange(outer, 1);
  }

  std::uint8_t order[max_rank];
  std::size_t placed = 0;
  for (std::size_t d = 0; d < split; ++d)
    if (!is_reduced(d)) order[placed++] = d;
  for (std::size_t d = 0; d < rank; ++d)
    if (is_reduced(d)) order[placed++] = d;
  for (std::size_t d = split; d < rank; ++d)
    if (!is_reduced(d)) order[placed++] = d;
  rearrange(program, {order, rank});
  if (inner == 1 && sum_transposed_rows(program, length)) return;
  const bool squares = drop_squaring(program);

  // A transposed input is gathered in panels, which have to be as narrow as the strips of columns that read them.
  Plan plan(program, inner > kMostColumns && shape.back() == inner &&
                         std::any_of(program.inputs.begin(), program.inputs.end(), is_transposed));
  plan.folds_squares = squares;
  if (inner > 1) return reduce_columns(plan, outer, length, inner);
  if (length > plan.tile && can_stop_early(plan)) return search_rows(plan, outer, length);
  reduce_rows(plan, outer, length);
}

}  // namespace plait::cpu
