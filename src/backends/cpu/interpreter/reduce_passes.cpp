// Chooses the passes of a reduction, so that each reads long rows.

#include <algorithm>

#include "backends/cpu/interpreter/passes.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

// Rows of this length are folded as quickly as one long row.
constexpr int64_t kLongRow = 128;

/// Drops a last step that only widens what is folded, if the kernel does that itself.
void drop_widening(Program& program) {
  const Step last = program.steps.back();
  Reduction& reduction = program.reductions[0];
  if (last.op != Op::cast || reduction.step + 1U != program.steps.size() || program.reductions.size() > 1) return;
  for (const Output& output : program.outputs)
    if (output.step == reduction.step) return;
  if (!kernel_widens(reduction.kind, program.steps[last.args[0]].dtype, last.dtype)) return;
  reduction.step = last.args[0];
  program.steps.pop_back();
}

/// An extreme need not meet the same element twice.
void drop_repeats(Program& program) {
  const Reduce kind = program.reductions[0].kind;
  if ((kind != Reduce::min && kind != Reduce::max) || program.reductions.size() > 1 || !program.outputs.empty()) return;
  for (std::size_t d = 0; d < program.shape.size(); ++d) {
    const auto repeats = [d](const Access& input) { return input.strides[d] == 0; };
    if (contains(program.reduced, d) && std::all_of(program.inputs.begin(), program.inputs.end(), repeats))
      program.shape[d] = 1;
  }
}

/// The neighbouring dimensions that a first pass should fold: the last ones, if they make rows, and else the run of
/// reduced dimensions with the most elements. None if they are too few to be worth a pass.
DimSet first_to_fold(const Program& program) {
  DimSet run = 0, best = 0;
  int64_t length = 1, most = kShortRow - 1;
  bool is_last = true;
  for (std::size_t d = program.shape.size(); d-- > 0;) {
    if (program.shape[d] == 1) continue;
    if (!contains(program.reduced, d)) {
      if (is_last && best != 0) break;
      is_last = false;
      run = 0;
      length = 1;
      continue;
    }
    run |= dim_bit(d);
    length *= program.shape[d];
    if (length > most) {
      best = run;
      most = length;
    }
    if (is_last && length >= kLongRow) break;
  }
  return best;
}

/// Folds some dimensions and then the others, so that neither pass has to gather its elements as one over dimensions
/// that cannot be merged would. Returns false, having done nothing, where one pass does as well.
bool reduce_in_two_passes(Program& program) {
  const auto finds_places = [](const Reduction& reduction) { return is_arg(reduction.kind); };
  if (std::any_of(program.reductions.begin(), program.reductions.end(), finds_places)) return false;
  const DimSet first = first_to_fold(program);
  Shape shape = program.shape;
  DimSet others = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (contains(first, d)) shape[d] = 1;
    if (shape[d] > 1) others |= program.reduced & dim_bit(d);
  }
  if (first == 0 || others == 0) return false;

  const int64_t count = numel(shape);
  const Scratch<Constant> partial(count * program.reductions.size());
  Program second;
  second.shape = shape;
  second.reduced = others;
  for (Reduction& reduction : program.reductions) {
    const DType dtype = accumulator_of(reduction.kind, program.steps[reduction.step].dtype);
    void* memory = partial.data() + count * second.reductions.size();
    const std::uint8_t step = second.load({memory, dtype, 0, dense_strides(shape)});
    second.reductions.push_back({reduction.kind, step, reduction.dtype, reduction.memory});
    reduction = {reduction.kind, reduction.step, dtype, memory};
  }
  program.reduced = first;
  run_reductions(program);
  run_reductions(second);
  return true;
}

}  // namespace

void run_reductions(Program& program) {
  drop_widening(program);
  if (numel(program.shape) <= kLongestRow) return reduce_in_one_pass(program);
  // The passes of a sum follow from its shape, so they are chosen before any dimensions are merged.
  if (keeps_order(program) && reduce_in_two_passes(program)) return;
  drop_repeats(program);
  program.merge_dimensions();
  if (keeps_order(program) || !reduce_in_two_passes(program)) reduce_in_one_pass(program);
}

}  // namespace plait::cpu
