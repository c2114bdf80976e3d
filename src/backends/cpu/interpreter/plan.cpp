// Gives the values of a Plan their buffers, and its tiles their size.

#include "backends/cpu/interpreter/plan.hpp"

#include <algorithm>

namespace plait::cpu {
namespace {

using Home = Value::Home;
using Kind = Instruction::Kind;
using Role = Port::Role;

// Buffers take at most half of a 32 KiB first-level cache, which the operands in memory pass through too.
constexpr std::size_t kScratchBytes = 16 * 1024;
constexpr int64_t kLongestBufferedTile = 1024;
// Prefetching costs up to half the speed on operands that are in cache already, so it waits for ones that cannot be.
constexpr int64_t kStreamingBytes = 48 << 20;
// A tile and the next one have to fit in the first-level cache together.
constexpr int64_t kStreamingTile = 512;
// Bounds the stack that panels take. Further transposed inputs are gathered a tile at a time.
constexpr int kMostPanels = 2;
// Below this, looking for pairs takes longer than they save.
constexpr int64_t kLeastToPair = 256;

int cost_of(Op op) {
  if (op == Op::sqrt || op == Op::div) return 3;
  if (op >= Op::exp && op <= Op::lgamma) return 10;
  return op == Op::fmod || op == Op::pow || op == Op::atan2 || op == Op::philox ? 40 : 1;
}

void find_last_readers(Plan& plan) {
  for (std::size_t i = 0; i < plan.code.size(); ++i)
    if (plan.code[i].kind != Kind::skip)
      for (const ValueId operand : plan.code[i].operands) plan.values[operand].last_reader = i;
  for (const ValueId value : plan.folded) plan.values[value].last_reader = plan.code.size();
}

Role role_of_load(const Plan& plan, const Port& load) {
  for (const Port& port : plan.ports) {
    if (port.role != Role::store || port.first != load.first) continue;
    return plan.values[load.value].last_reader > plan.values[port.value].writer ? Role::snapshot : Role::load;
  }
  return is_transposed(*load.access) && plan.elements > Plan::kShortestTile && plan.panels < kMostPanels ? Role::panel
                                                                                                         : Role::load;
}

void buffer_ports(Plan& plan) {
  for (Port& port : plan.ports) {
    if (port.role == Role::load) port.role = role_of_load(plan, port);
    port.dense = !plan.narrowed && (port.role == Role::load || port.role == Role::store) &&
                 dense_run(plan.program.shape, port.access->strides) == plan.elements;
    if (port.role == Role::panel) ++plan.panels;
    if (!port.dense) plan.values[port.value].buffer = plan.buffers++;
    plan.cost += port.dense ? 1 : 3;
  }
}

void buffer_temporaries(Plan& plan) {
  InlineVector<std::int16_t, Plan::kMostValues> unused;
  for (std::size_t i = 0; i < plan.code.size(); ++i) {
    const Instruction& instruction = plan.code[i];
    if (instruction.kind == Kind::skip) continue;
    const auto release_operands = [&] {
      for (const ValueId id : instruction.operands) {
        Value& operand = plan.values[id];
        if (operand.home != Home::temporary || operand.last_reader != i) continue;
        unused.push_back(operand.buffer);
        operand.last_reader = -1;
      }
    };
    // A result may lie on an operand only if their elements have the same size.
    const bool keeps_size = instruction.op != Op::cast && instruction.op != Op::where && !is_comparison(instruction.op);
    if (keeps_size) release_operands();
    Value& result = plan.values[instruction.out];
    if (result.home == Home::temporary) {
      if (unused.empty()) unused.push_back(plan.buffers++);
      result.buffer = unused.back();
      if (result.last_reader >= 0) unused.pop_back();
    }
    if (!keeps_size) release_operands();
  }
}

void size_tiles(Plan& plan) {
  std::size_t widest = 0;
  for (const Value& value : plan.values)
    if (value.buffer >= 0) widest = std::max(widest, element_size(value.dtype));
  int64_t dense_bytes = 0;
  for (const Port& port : plan.ports) dense_bytes += port.dense ? port.element_size : 0;
  // One loop over memory gains nothing from being cut up, and keeps the processor's own prefetcher busy.
  const bool one_loop = plan.buffers == 0 && plan.calls + plan.folded.size() <= 1;
  plan.streams = !one_loop && plan.calls > 0 && dense_bytes > 0 && plan.elements >= kStreamingBytes / dense_bytes;
  plan.tile = one_loop ? kLongestRow : plan.streams ? kStreamingTile : kLongestBufferedTile;
  while (plan.tile > Plan::kShortestTile && plan.tile * widest * plan.buffers > kScratchBytes) plan.tile /= 2;
  plan.buffer_bytes = plan.tile * widest;
}

}  // namespace

Plan::Plan(const Program& program, bool narrowed)
    : program(program), loops(kernels()), narrowed(narrowed), elements(numel(program.shape)) {
  lower(*this);
  for (const Instruction& instruction : code) cost += cost_of(instruction.op);
  cost += 1 + folded.size();
  if (elements >= kLeastToPair) pair_up(*this);
  for (const Instruction& instruction : code) calls += instruction.kind != Kind::skip;
  find_last_readers(*this);
  buffer_ports(*this);
  buffer_temporaries(*this);
  size_tiles(*this);
}

}  // namespace plait::cpu
