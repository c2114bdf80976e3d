#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/fail.hpp"
#include "fusion/direct.hpp"
#include "fusion/emit.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "fusion/update.hpp"

namespace plait::fusion {
namespace {

/// Whether the two may touch the same bytes. Where there are addresses it is judged by them, since two storages can
/// wrap the same foreign memory.
bool may_meet(Device device, const Access& a, const Shape& a_shape, const Access& b, const Shape& b_shape) {
  if (a.memory == nullptr || b.memory == nullptr || device.is_meta()) return false;
  if (device.type() == DeviceType::opencl && a.memory != b.memory) return false;
  const auto bytes = [](const Access& access, const Shape& shape) {
    const auto [first, last] = Layout{shape, access.strides, access.offset}.reach();
    const auto start = reinterpret_cast<std::uintptr_t>(access.memory);
    return std::pair(start + first * element_size(access.dtype), start + (last + 1) * element_size(access.dtype));
  };
  const auto [a_begin, a_end] = bytes(a, a_shape);
  const auto [b_begin, b_end] = bytes(b, b_shape);
  return a_begin < b_end && b_begin < a_end;
}

bool is_filled_on_cpu(const Array& x) { return x.device().is_cpu() && !x.buffer->is_pending(); }

bool suits_direct_write(const Array& target) {
  const int64_t count = target.numel();
  return count > 0 && count < kDirectElements && is_filled_on_cpu(target) && target.buffer->readers == nullptr &&
         !target.buffer->read_only;
}

bool try_copy_directly(const Array& target, Array& source) {
  if (!suits_direct_write(target) || !is_filled_on_cpu(source)) return false;
  if (source.dtype() == target.dtype() && source.numel() == target.numel() && target.layout.is_contiguous() &&
      source.layout.is_contiguous()) {
    std::memmove(target.address(), source.address(), target.numel() * element_size(target.dtype()));
    return true;
  }
  if (may_overlap(target, source)) source = filled_copy(source);
  const Argument argument{&source, {}};
  return run_directly({Op::cast, source.dtype(), target.dtype()}, {&argument, 1}, target);
}

/// Whether storing to `output` would make `program` read an element after overwriting it.
bool spoils_input(Device device, const Program& program, const Access& output) {
  const Shape& shape = program.shape;
  return std::any_of(program.inputs.begin(), program.inputs.end(), [&](const Access& input) {
    return may_meet(device, input, shape, output, shape) && !same_elements(input, output, shape);
  });
}

/// `source` in a form that a second attempt at a write will accept.
Array set_apart(const Array& source) {
  if (!source.buffer->is_pending()) return filled_copy(source);
  evaluate(*source.buffer);
  return source;
}

/// Writes in one pass, unless that would read an element after overwriting it.
bool try_write(const Array& target, const Array& source) {
  const Access output = target.access(target.shape());
  const Array* const targets[] = {&target};
  Pass pass(source, target.shape(), Pass::Purpose::consume, targets);
  if (spoils_input(target.device(), pass.program, output)) return false;
  pass.program.outputs.push_back({output, emit_cast(pass.program, pass.value, target.dtype())});
  pass.run();
  return true;
}

/// Makes `source`, which only the caller holds, the pending work of `target`, if that is a whole storage and waits for
/// a product or lies in the private order. So an activation that works in place can still be an epilogue.
bool try_write_later(const Array& target, const Array& source) {
  Buffer &before = *target.buffer, &after = *source.buffer;
  if (!before.is_pending() || !after.is_pending() || after.references() != 1 || &before == &after ||
      target.dtype() != source.dtype() || target.device() != source.device() || target.shape() != source.shape() ||
      used_strides(target.shape(), target.layout.strides) != used_strides(source.shape(), source.layout.strides))
    return false;
  const std::lock_guard lock(graph().mutex);
  const auto is_free = [](const Array& x) {
    return x.buffer->is_pending() && work_of(*x.buffer).busy_in != graph().era && can_inline(x, x.shape());
  };
  if (!is_free(target) || !is_free(source) || after.references() != 1) return false;
  const Pending& work = work_of(before);
  if (!(work.has_product || work.prefers_channels_last) || !is_within_bounds(work_of(after).cost, source.numel()))
    return false;
  exchange_work(before, after);
  return true;
}

/// As `try_write`. It also declines if the work under `source` leaves no room for the rule.
bool try_update(Pass::Targets targets, std::span<const Access> outputs, const Array& source, DType working,
                const Rule& rule) {
  Pass pass(source, targets[0]->shape(), Pass::Purpose::read, targets);
  Program& program = pass.program;
  if (program.steps.size() + kMostRuleSteps + 3 * outputs.size() >= Program::kMostSteps ||
      program.inputs.size() + outputs.size() > Program::kMostInputs ||
      program.outputs.size() + outputs.size() > Program::kMostOutputs)
    return false;
  for (const Access& output : outputs)
    if (spoils_input(source.device(), program, output)) return false;

  const auto value_of = [&](std::uint8_t step) { return Value(program, emit_cast(program, step, working)); };
  InlineVector<Value, kMostTargets> values;
  for (const Access& output : outputs) values.push_back(value_of(emit_load(program, output)));
  rule(values, value_of(pass.value));
  for (std::size_t i = 0; i < outputs.size(); ++i)
    program.outputs.push_back({outputs[i], emit_cast(program, values[i].step(), outputs[i].dtype)});
  pass.run();
  return true;
}

[[gnu::cold, gnu::noinline]] bool observed_direct_write(const Array& target, const Formula& formula,
                                                        std::span<const Argument> arguments) {
  const std::string name = formula.op == Op::constant ? "fill_" : info(formula.op).name + std::string("_");
  return observed(name, {&target, arguments.size() > 1 ? arguments[1].array : nullptr},
                  [&] { return try_write_directly(target, formula, arguments); });
}

}  // namespace

bool may_overlap(const Array& a, const Array& b) {
  // Only memory that has been lent can lie under two storages.
  if (a.buffer != b.buffer && a.buffer->exports == 0 && b.buffer->exports == 0) return false;
  return may_meet(a.device(), a.access(a.shape()), a.shape(), b.access(b.shape()), b.shape());
}

void check_writable(const Buffer& buffer) {
  if (buffer.read_only) fail<ValueError>("cannot write to a tensor on read-only memory; write to a clone() of it");
}

void write(const Array& target, Array source) {
  if (awaits_observation()) [[unlikely]]
    return observed("copy_", {&target, &source}, [&] { write(target, std::move(source)); });
  check_writable(*target.buffer);
  if (target.numel() == 0) return;
  if (try_write_later(target, source)) return target.buffer->count_write();
  evaluate(*target.buffer);
  // Python's `x[i] += y` ends by assigning the view to itself.
  if (!source.lies_on(target) && !try_copy_directly(target, source) && !try_write(target, source)) {
    source = set_apart(source);
    try_write(target, source);
  }
  target.buffer->count_write();
}

bool try_write_directly(const Array& target, const Formula& formula, std::span<const Argument> arguments) {
  if (!suits_direct_write(target)) return false;
  if (awaits_observation()) [[unlikely]]
    return observed_direct_write(target, formula, arguments);
  for (const auto& [x, number] : arguments) {
    if (x == nullptr || x == &target) continue;
    if (!is_filled_on_cpu(*x) || !broadcasts_to(x->shape(), target.shape()) ||
        (!x->lies_on(target) && may_overlap(*x, target)))
      return false;
  }
  if (!run_directly(formula, arguments, target)) return false;
  target.buffer->count_write();
  return true;
}

void update(const char* operation, std::span<const Array* const> targets, const Array& source, DType working,
            const Rule& rule) {
  if (awaits_observation()) [[unlikely]]
    return observed(operation, {targets[0], &source}, [&] { update(operation, targets, source, working, rule); });
  const Shape& shape = targets[0]->shape();
  for (const Array* target : targets) check_writable(*target->buffer);
  if (numel(shape) == 0) return;
  InlineVector<Access, kMostTargets> outputs;
  for (const Array* target : targets) {
    evaluate(*target->buffer);
    Access output = target->access(shape);
    for (const Access& earlier : outputs)
      if (may_meet(source.device(), earlier, shape, output, shape))
        fail<ValueError>("{}: two of the tensors that it writes may share memory; clone() one", operation);
    outputs.push_back(std::move(output));
  }
  if (!try_update(targets, outputs, source, working, rule))
    try_update(targets, outputs, set_apart(source), working, rule);
  for (const Array* target : targets) target->buffer->count_write();
}

}  // namespace plait::fusion
