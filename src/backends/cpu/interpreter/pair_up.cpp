// A cheap step is bound by its store, so two in one loop take hardly longer than one.

#include "backends/cpu/interpreter/plan.hpp"

namespace plait::cpu {
namespace {

using Home = Value::Home;
using Kind = Instruction::Kind;

/// An instruction seen as something done to one of its operands.
struct Half {
  Link link;
  ValueId operand;
  bool negates;  // subtracting a splat is adding its negative, to the bit
};

Half as_half(const Plan& plan, const Instruction& instruction, int running) {
  const ValueId other = instruction.operands[1 - running];
  const bool splat = plan.values[other].home == Home::uniform;
  switch (instruction.kind == Kind::map ? instruction.op : Op::load) {
    case Op::add: return {splat ? Link::add_splat : Link::add, other, false};
    case Op::mul: return {splat ? Link::mul_splat : Link::mul, other, false};
    case Op::div: return {running == 1 ? Link::none : splat ? Link::div_splat : Link::div, other, false};
    case Op::sub:
      if (running == 1) return {splat ? Link::sub_from_splat : Link::sub_from, other, false};
      return {splat ? Link::add_splat : Link::sub, other, splat};
    default: return {Link::none, other, false};
  }
}

ValueId operand_of(Plan& plan, const Half& half) {
  if (!half.negates) return half.operand;
  Value negative = plan.values[half.operand];
  plan.loops.map[Op::neg][negative.dtype][Splat::none](&negative.element, &negative.element, nullptr, 1);
  plan.values.push_back(negative);
  return plan.values.size() - 1;
}

/// Moves the instruction that writes operand number `running` of `second` into it, if there is a loop for the two.
bool absorb(Plan& plan, Instruction& second, int running) {
  const Value& between = plan.values[second.operands[running]];
  if (between.home != Home::temporary || between.readers != 1) return false;
  Instruction& first = plan.code[between.writer];
  const int array = plan.values[first.operands[0]].home == Home::uniform ? 1 : 0;
  const Half inner = as_half(plan, first, array);
  const Half outer = as_half(plan, second, running);
  const TernaryLoop loop = plan.loops.pair[between.dtype][inner.link][outer.link];
  if (loop == nullptr) return false;
  first.kind = Kind::skip;
  second.kind = Kind::ternary;
  second.operands = {first.operands[array], operand_of(plan, inner), operand_of(plan, outer)};
  second.ternary = loop;
  return true;
}

}  // namespace

void pair_up(Plan& plan) {
  for (const Instruction& instruction : plan.code) {
    const int arity = instruction.kind == Kind::ternary ? 3 : 2;
    for (int i = 0; i < arity; ++i) ++plan.values[instruction.operands[i]].readers;
  }
  for (const ValueId value : plan.folded) ++plan.values[value].readers;
  for (Instruction& instruction : plan.code) {
    if (!absorb(plan, instruction, 0)) absorb(plan, instruction, 1);
  }
}

}  // namespace plait::cpu
