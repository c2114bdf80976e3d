// Chooses the passes of a reduction, so that each reads memory in the order in which it lies.

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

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

using Order = InlineVector<std::uint8_t, max_rank>;

/// The dimensions from the longest stride of `input` to the shortest, as far as the results allow: a sum may only
/// exchange kept dimensions with each other, and the place of an extreme counts the reduced ones in their order.
Order memory_order(const Program& program, const Access& input) {
  const bool ordered = keeps_order(program);
  const bool counts = is_arg(program.reductions[0].kind);
  const auto reach = [&](std::size_t d) {
    return input.strides[d] == 0 ? std::numeric_limits<int64_t>::max() : std::abs(input.strides[d]);
  };
  const auto may_swap = [&](std::size_t a, std::size_t b) {
    const int reduced = contains(program.reduced, a) + contains(program.reduced, b);
    return ordered ? reduced == 0 : !counts || reduced < 2;
  };
  Order order;
  for (std::size_t d = 0; d < program.shape.size(); ++d) {
    std::size_t at = d;
    while (at > 0 && reach(order[at - 1]) < reach(d) && may_swap(order[at - 1], d)) --at;
    order.insert_at(at, d);
  }
  return order;
}

void permute(Program& program, const Order& order) {
  const auto permuted = [&](const Shape& sizes) {
    Shape result;
    for (const std::size_t d : order) result.push_back(sizes[d]);
    return result;
  };
  program.shape = permuted(program.shape);
  for (Access& input : program.inputs) input.strides = permuted(input.strides);
  for (Output& output : program.outputs) output.target.strides = permuted(output.target.strides);
  const DimSet reduced = std::exchange(program.reduced, 0);
  for (std::size_t d = 0; d < order.size(); ++d) program.reduced |= contains(reduced, order[d]) ? dim_bit(d) : 0;
  program.merge_dimensions();
}

void reduce_as_arranged(Program& program) {
  if (keeps_order(program) || !reduce_in_two_passes(program)) reduce_in_one_pass(program);
}

/// Visits the dimensions in `order`. Results that come out in another order than their own are copied into place.
void reduce_in_order(Program& program, const Order& order) {
  Shape sizes = program.shape;
  for (std::size_t d = 0; d < sizes.size(); ++d) sizes[d] = contains(program.reduced, d) ? 1 : sizes[d];
  const Shape strides = dense_strides(sizes);
  Layout results;
  for (const std::size_t d : order) {
    results.shape.push_back(sizes[d]);
    results.strides.push_back(strides[d]);
  }
  permute(program, order);
  if (results.is_contiguous()) return reduce_as_arranged(program);

  const Reduction wanted = program.reductions[0];
  const Scratch<std::byte> unordered(results.numel() * element_size(wanted.dtype));
  program.reductions[0].memory = unordered.data();
  reduce_as_arranged(program);
  Program copy;
  copy.shape = results.shape;
  const std::uint8_t step = copy.load({unordered.data(), wanted.dtype, 0, dense_strides(results.shape)});
  copy.outputs.push_back({{wanted.memory, wanted.dtype, 0, results.strides}, step});
  run_elementwise(copy);
}

}  // namespace

void run_reductions(Program& program) {
  drop_widening(program);
  if (numel(program.shape) <= kLongestRow) return reduce_in_one_pass(program);
  // The passes of a sum follow from its shape, so they are chosen before any dimensions are merged.
  if (keeps_order(program) && reduce_in_two_passes(program)) return;
  drop_repeats(program);
  program.merge_dimensions();
  const bool reads_one = program.inputs.size() == 1 && program.outputs.empty() && program.reductions.size() == 1;
  const Access* leader = reads_one && program.shape.size() > 1 ? program.inputs.data() : leading_input(program);
  if (leader == nullptr) return reduce_as_arranged(program);
  reduce_in_order(program, memory_order(program, *leader));
}

}  // namespace plait::cpu
