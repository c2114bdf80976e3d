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
// Prefetching and streaming stores can halve the speed on operands that fit in a cache, so they wait for larger ones.
constexpr int64_t kStreamingBytes = 48 << 20;
// Short tiles spread the prefetches evenly over the time that the loops take.
constexpr int64_t kStreamingTile = 256;
// Bounds the stack that panels take. Further transposed inputs are gathered a tile at a time.
constexpr int kMostPanels = 2;
// Below this, looking for pairs takes longer than they save.
constexpr int64_t kLeastToPair = 256;

int cost_of(Op op) {
  if (op == Op::sqrt || op == Op::div) return 3;
  if (op >= Op::exp && op <= Op::lgamma) return 10;
  return op == Op::fmod || op == Op::pow || op == Op::atan2 || op == Op::philox ? 40 : 1;
}

/// Calls `f` with each value whose tile `instruction` reads, or with `written` each whose tile it writes.
template <class F>
void for_each_tile(const Plan& plan, const Instruction& instruction, bool written, const F& f) {
  if (instruction.kind == Kind::skip) return;
  if (instruction.kind == Kind::generated) {
    for (const Generated::Operand& operand : plan.generated[instruction.generated].operands)
      if (operand.written == written && operand.walked == nullptr) f(operand.value);
  } else if (written) {
    f(instruction.out);
  } else {
    for (const ValueId operand : instruction.operands) f(operand);
  }
}

void find_last_readers(Plan& plan) {
  for (Value& value : plan.values) value.last_reader = -1;
  for (std::size_t i = 0; i < plan.code.size(); ++i)
    for_each_tile(plan, plan.code[i], false, [&](ValueId id) { plan.values[id].last_reader = i; });
  for (const ValueId value : plan.folded) plan.values[value].last_reader = plan.code.size();
}

Role role_of_load(Plan& plan, const Port& load) {
  for (Port& port : plan.ports) {
    if (port.role != Role::store || port.first != load.first) continue;
    port.overwrites = true;
    return plan.values[load.value].last_reader > plan.values[port.value].writer ? Role::snapshot : Role::load;
  }
  return is_transposed(*load.access) && plan.elements > Plan::kShortestTile && plan.panels < kMostPanels ? Role::panel
                                                                                                         : Role::load;
}

void examine_ports(Plan& plan) {
  int64_t bytes = 0;
  for (std::size_t p = 0; p < plan.ports.size(); ++p) {
    Port& port = plan.ports[p];
    const Shape& strides = port.access->strides;
    plan.values[port.value].port = p;
    if (port.role == Role::load) port.role = role_of_load(plan, port);
    port.dense = !plan.narrowed && (port.role == Role::load || port.role == Role::store) &&
                 dense_run(plan.program.shape, strides) == plan.elements;
    if (port.role == Role::panel) ++plan.panels;
    if (port.role != Role::position && std::find(strides.begin(), strides.end(), 0) == strides.end())
      bytes += port.element_size;
  }
  plan.exceeds_caches = std::min(plan.elements, kStreamingBytes) * bytes >= kStreamingBytes;
}

/// A Port that only generated loops walk needs no buffer.
void buffer_ports(Plan& plan) {
  std::uint64_t walked = 0;
  static_assert(Program::kMostInputs + Program::kMostOutputs <= 64);
  for (const Generated& generated : plan.generated)
    for (const Generated::Operand& operand : generated.operands)
      if (operand.walked != nullptr) walked |= std::uint64_t{1} << plan.values[operand.value].port;
  for (const Port& port : plan.ports) {
    Value& value = plan.values[port.value];
    const bool direct = port.dense || ((walked >> value.port & 1) != 0 && value.last_reader < 0);
    if (!direct) value.buffer = plan.buffers++;
    plan.cost += direct ? 1 : 3;
  }
}

void buffer_temporaries(Plan& plan) {
  InlineVector<std::int16_t, Plan::kMostValues> unused;
  for (std::size_t i = 0; i < plan.code.size(); ++i) {
    const Instruction& instruction = plan.code[i];
    const auto release = [&](ValueId id) {
      Value& operand = plan.values[id];
      if (operand.home != Home::temporary || operand.last_reader != i) return;
      unused.push_back(operand.buffer);
      operand.last_reader = -1;
    };
    const auto take = [&](ValueId id) {
      Value& result = plan.values[id];
      if (result.home != Home::temporary) return;
      if (unused.empty()) unused.push_back(plan.buffers++);
      result.buffer = unused.back();
      if (result.last_reader >= 0) unused.pop_back();
    };
    // A result may lie on an operand only if their elements have the same size, and each is visited once.
    const bool may_overwrite = instruction.kind != Kind::generated && instruction.op != Op::cast &&
                               instruction.op != Op::where && !is_comparison(instruction.op);
    if (may_overwrite) for_each_tile(plan, instruction, false, release);
    for_each_tile(plan, instruction, true, take);
    if (!may_overwrite) for_each_tile(plan, instruction, false, release);
  }
}

/// A vector holds more of the elements that are worked on at their own narrow width.
void discount_narrow(Plan& plan) {
  std::size_t widest = 1;
  for (const Value& value : plan.values)
    if (value.home != Home::uniform) widest = std::max(widest, element_size(value.dtype));
  if (widest < sizeof(float)) plan.cost = std::max<int>(plan.cost * widest / sizeof(float), 1);
}

void size_tiles(Plan& plan) {
  std::size_t widest = 0;
  for (const Value& value : plan.values)
    if (value.buffer >= 0) widest = std::max(widest, element_size(value.dtype));
  // One loop over memory gains nothing from being cut up, and keeps the processor's own prefetcher busy.
  const bool one_loop = plan.buffers == 0 && plan.calls + plan.folded.size() <= 1;
  plan.prefetches = !one_loop && plan.calls > 0 && plan.exceeds_caches;
  plan.tile = one_loop ? kLongestRow : plan.prefetches ? kStreamingTile : kLongestBufferedTile;
  while (plan.tile > Plan::kShortestTile && plan.tile * widest * plan.buffers > kScratchBytes) plan.tile /= 2;
  plan.buffer_bytes = plan.tile * widest;
}

}  // namespace

Plan::Plan(const Program& program, bool narrowed)
    : program(program), loops(kernels()), narrowed(narrowed), elements(numel(program.shape)) {
  lower(*this);
  for (const Instruction& instruction : code) cost += cost_of(instruction.op);
  cost += 1 + folded.size();
  const bool generates = loops.runs_generated && elements >= jit::least_elements().load(std::memory_order_relaxed);
  if (!generates && elements >= kLeastToPair) pair_up(*this);
  find_last_readers(*this);
  examine_ports(*this);
  if (generates) {
    generate(*this);
    find_last_readers(*this);
  }
  for (const Instruction& instruction : code) calls += instruction.kind != Kind::skip;
  buffer_ports(*this);
  buffer_temporaries(*this);
  size_tiles(*this);
  discount_narrow(*this);
}

}  // namespace plait::cpu
