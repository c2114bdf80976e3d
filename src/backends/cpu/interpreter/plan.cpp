// The second half of planning: joining instructions into chains, and giving values their buffers.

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

int cost_of(Op op) {
  if (op == Op::sqrt || op == Op::div) return 3;
  if (op >= Op::exp && op <= Op::lgamma) return 10;
  return op == Op::fmod || op == Op::pow || op == Op::atan2 || op == Op::philox ? 40 : 1;
}

/// Calls `f` with every value that `instruction` reads, some more than once.
template <class F>
void for_each_operand(const Plan& plan, const Instruction& instruction, const F& f) {
  if (instruction.kind == Kind::skip) return;
  for (const ValueId operand : instruction.operands) f(operand);
  for (int i = 0; i < instruction.link_count; ++i) f(plan.links[instruction.first_link + i].operand);
}

bool can_link(const Plan& plan, const Instruction& instruction) {
  const Op op = instruction.op;
  return instruction.kind == Kind::map && op >= Op::add && op <= Op::div &&
         plan.loops.chain[plan.values[instruction.out].dtype] != nullptr;
}

/// `instruction` as a link whose running value is its operand number `running`.
Link as_link(const Plan& plan, const Instruction& instruction, int running) {
  const ValueId other = instruction.operands[1 - running];
  const LinkOp op = instruction.op == Op::add   ? LinkOp::add
                    : instruction.op == Op::mul ? LinkOp::mul
                    : instruction.op == Op::sub ? (running == 0 ? LinkOp::sub : LinkOp::sub_from)
                                                : (running == 0 ? LinkOp::div : LinkOp::div_into);
  return {op, plan.values[other].home == Home::uniform, other};
}

/// Whether instruction `i` hands its result to the next one and to nobody else.
bool continues(const Plan& plan, std::size_t i) {
  const Instruction& next = plan.code[i + 1];
  const ValueId result = plan.code[i].out;
  return can_link(plan, next) && plan.values[result].home == Home::temporary && plan.values[result].readers == 1 &&
         (next.operands[0] == result) != (next.operands[1] == result);
}

/// Turns the last instruction of each run of arithmetic into a chain that does it all, and skips the others.
void form_chains(Plan& plan) {
  for (const Instruction& instruction : plan.code) {
    const auto [a, b, c] = instruction.operands;
    ++plan.values[a].readers;
    if (b != a) ++plan.values[b].readers;
    if (c != a) ++plan.values[c].readers;
  }
  for (const ValueId value : plan.folded) ++plan.values[value].readers;

  for (std::size_t i = 0; i + 1 < plan.code.size(); ++i) {
    if (!can_link(plan, plan.code[i]) || !continues(plan, i)) continue;
    const int running = plan.values[plan.code[i].operands[0]].home == Home::uniform ? 1 : 0;
    const ValueId first = plan.code[i].operands[running];
    const std::size_t first_link = plan.links.size();
    plan.links.push_back(as_link(plan, plan.code[i], running));
    for (; i + 1 < plan.code.size() && continues(plan, i); ++i) {
      plan.links.push_back(as_link(plan, plan.code[i + 1], plan.code[i + 1].operands[0] == plan.code[i].out ? 0 : 1));
      plan.code[i].kind = Kind::skip;
    }
    Instruction& chain = plan.code[i];
    chain.kind = Kind::chain;
    std::fill_n(chain.operands, 3, first);
    chain.first_link = first_link;
    chain.link_count = plan.links.size() - first_link;
    chain.chain = plan.loops.chain[plan.values[first].dtype];
  }
}

void find_lifetimes(Plan& plan) {
  for (std::size_t i = 0; i < plan.code.size(); ++i) {
    plan.values[plan.code[i].out].writer = i;
    for_each_operand(plan, plan.code[i], [&](ValueId operand) { plan.values[operand].last_reader = i; });
  }
  for (const ValueId value : plan.folded) plan.values[value].last_reader = plan.code.size();
}

bool is_overwritten_early(const Plan& plan, const Port& load) {
  return std::any_of(plan.ports.begin(), plan.ports.end(), [&](const Port& port) {
    return port.role == Role::store && port.first == load.first &&
           plan.values[load.value].last_reader > plan.values[port.value].writer;
  });
}

void buffer_ports(Plan& plan, bool narrowed) {
  for (Port& port : plan.ports) {
    if (port.role == Role::load && is_overwritten_early(plan, port)) port.role = Role::snapshot;
    port.dense = !narrowed && (port.role == Role::load || port.role == Role::store) &&
                 dense_run(plan.program.shape, port.access->strides) == plan.elements;
    if (!port.dense) plan.values[port.value].buffer = plan.buffers++;
    plan.cost += port.dense ? 1 : 3;
  }
}

void buffer_temporaries(Plan& plan) {
  InlineVector<std::int16_t, Plan::kMostValues> unused;
  for (std::size_t i = 0; i < plan.code.size(); ++i) {
    const Instruction& instruction = plan.code[i];
    if (instruction.kind == Kind::skip) continue;
    Value& result = plan.values[instruction.out];
    const auto release_operands = [&](bool same_size) {
      for_each_operand(plan, instruction, [&](ValueId id) {
        Value& operand = plan.values[id];
        if (operand.home != Home::temporary || operand.last_reader != i) return;
        if ((element_size(operand.dtype) == element_size(result.dtype)) != same_size) return;
        unused.push_back(operand.buffer);
        operand.last_reader = -1;
      });
    };
    // A result may lie on an operand only if their elements have the same size.
    release_operands(true);
    if (result.home == Home::temporary) {
      if (unused.empty()) unused.push_back(plan.buffers++);
      result.buffer = unused.back();
      if (result.last_reader >= 0) unused.pop_back();
    }
    release_operands(false);
  }
}

void size_tiles(Plan& plan) {
  std::size_t widest = 0;
  for (const Value& value : plan.values)
    if (value.buffer >= 0) widest = std::max(widest, element_size(value.dtype));
  // One loop over memory gains nothing from being cut up.
  plan.tile = plan.buffers == 0 && plan.code.size() + plan.folded.size() <= 1 ? kLongestRow : kLongestBufferedTile;
  while (plan.tile > Plan::kShortestTile && plan.tile * widest * plan.buffers > kScratchBytes) plan.tile /= 2;
  plan.buffer_bytes = plan.tile * widest;
}

}  // namespace

Plan::Plan(const Program& program, bool narrowed) : program(program), loops(kernels()), elements(numel(program.shape)) {
  lower(*this);
  for (const Instruction& instruction : code) cost += cost_of(instruction.op);
  cost += 1 + folded.size();
  if (elements >= kShortestChain) form_chains(*this);
  find_lifetimes(*this);
  buffer_ports(*this, narrowed);
  buffer_temporaries(*this);
  size_tiles(*this);
}

}  // namespace plait::cpu
