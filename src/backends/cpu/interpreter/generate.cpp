// Replaces runs of cheap instructions by generated loops.

#include <algorithm>

#include "backends/cpu/interpreter/plan.hpp"

namespace plait::cpu {
namespace {

using Home = Value::Home;
using Kind = Instruction::Kind;
using Role = Port::Role;
using jit::Lanes;
using jit::Memory;

// Shorter rows are quicker gathered into tiles than entered one by one. One that repeats is gathered only once.
constexpr int64_t kShortestRow = 16;
constexpr int64_t kShortestRepeatedRow = 32;

/// Copies and fills are casts that change nothing.
Op op_of(const Instruction& instruction) { return instruction.op == Op::load ? Op::cast : instruction.op; }

Lanes lanes_of(const Plan& plan, const Instruction& instruction) {
  return jit::lanes_for(op_of(instruction), plan.values[instruction.operands[1]].dtype,
                        plan.values[instruction.out].dtype);
}

/// Instructions [begin, end) of a Plan, as a Recipe.
class Run {
 public:
  Run(Plan& plan, std::size_t begin, std::size_t end) : plan_(plan), begin_(begin), end_(end) {
    step_of_.resize(plan.values.size(), kNoStep);
    for (std::size_t i = begin; i < end && fits(); ++i) add(plan.code[i]);
  }

  /// One instruction on arrays that are used in place has a loop already.
  bool pays() const { return end_ - begin_ > 1 || by_rows_ || streams_; }

  bool replace() {
    const jit::Loop loop = fits() ? jit::loop_for(recipe_) : nullptr;
    if (loop == nullptr) return false;
    for (std::size_t i = begin_; i < end_; ++i) plan_.code[i].kind = Kind::skip;
    Instruction& last = plan_.code[end_ - 1];
    last.kind = Kind::generated;
    last.generated = plan_.generated.size();
    plan_.generated.push_back({loop, by_rows_, std::move(operands_), std::move(constants_)});
    return true;
  }

 private:
  static constexpr std::uint8_t kNoStep = jit::kMostSteps;

  /// Says so only while there is room for one more instruction and its operands.
  bool fits() const { return recipe_.size() + 4 <= jit::kMostSteps && operands_.size() + 4 <= jit::kMostRows; }

  void add(const Instruction& instruction) {
    const auto [a, b, c] = instruction.operands;
    const std::array args{read(a), read(b), read(c)};
    const Memory memory = write(instruction.out);
    step_of_[instruction.out] = recipe_.size();
    recipe_.push_back({op_of(instruction), plan_.values[instruction.out].dtype, args, memory});
  }

  std::uint8_t read(ValueId id) {
    if (step_of_[id] != kNoStep) return step_of_[id];
    const Value& value = plan_.values[id];
    if (value.home == Home::uniform) {
      constants_.push_back(value.element);
      recipe_.push_back({Op::constant, value.dtype, {}, Memory::none});
    } else {
      const Port* port = add_operand(id, false, value.home == Home::input);
      const int64_t stride = port != nullptr ? port->access->strides.back() : 1;
      constexpr Memory kByStride[] = {Memory::column, Memory::array, Memory::alternate};
      recipe_.push_back({Op::load, value.dtype, {}, kByStride[stride]});
    }
    return step_of_[id] = recipe_.size() - 1;
  }

  Memory write(ValueId id) {
    const Value& value = plan_.values[id];
    const bool read_later = value.last_reader >= static_cast<int64_t>(end_);
    if (value.home == Home::temporary && !read_later) return Memory::none;
    const bool by_rows = add_operand(id, true, value.home == Home::output && !read_later) != nullptr;
    if (value.home == Home::temporary) return Memory::array;
    const Port& port = plan_.ports[value.port];
    if (port.overwrites) return Memory::in_place;
    if (!plan_.exceeds_caches || read_later || !(port.dense || by_rows)) return Memory::array;
    streams_ = true;
    plan_.ports[value.port].streamed = true;
    return Memory::streamed;
  }

  /// Returns its Port if the loop is to walk that itself, row by row.
  const Port* add_operand(ValueId id, bool written, bool may_walk) {
    const Port* port = may_walk ? &plan_.ports[plan_.values[id].port] : nullptr;
    if (port != nullptr && !has_long_rows(*port)) port = nullptr;
    by_rows_ |= port != nullptr;
    operands_.push_back({port, id, written});
    return port;
  }

  bool has_long_rows(const Port& port) const {
    if (port.dense || (port.role != Role::load && port.role != Role::store)) return false;
    const Shape& strides = port.access->strides;
    const bool repeats = strides.size() > 1 && strides[strides.size() - 2] == 0;
    if (plan_.program.shape.back() < (repeats ? kShortestRepeatedRow : kShortestRow)) return false;
    const int64_t stride = strides.back();
    return stride == 1 || (port.role == Role::load && (stride == 0 || (stride == 2 && port.access->dtype == float32)));
  }

  Plan& plan_;
  std::size_t begin_, end_;
  bool by_rows_ = false;
  bool streams_ = false;
  InlineVector<jit::Step, jit::kMostSteps> recipe_;
  InlineVector<std::uint8_t, Plan::kMostValues> step_of_;  // by value
  decltype(Generated::operands) operands_;
  decltype(Generated::constants) constants_;
};

bool replace(Plan& plan, std::size_t begin, std::size_t end) {
  Run run(plan, begin, end);
  return !run.pays() || run.replace();
}

void replace_in_parts(Plan& plan, std::size_t begin, std::size_t end) {
  if (replace(plan, begin, end) || end - begin == 1) return;
  const std::size_t middle = (begin + end) / 2;
  replace_in_parts(plan, begin, middle);
  replace_in_parts(plan, middle, end);
}

}  // namespace

void generate(Plan& plan) {
  std::size_t begin = 0;
  Lanes lanes = Lanes::any;
  for (std::size_t i = 0; i <= plan.code.size(); ++i) {
    const Lanes next = i < plan.code.size() ? lanes_of(plan, plan.code[i]) : Lanes::unsupported;
    if (next == Lanes::any) continue;
    if (next == Lanes::unsupported || (lanes != Lanes::any && next != lanes)) {
      if (begin < i) replace_in_parts(plan, begin, i);
      begin = next == Lanes::unsupported ? i + 1 : i;
    }
    lanes = next == Lanes::unsupported ? Lanes::any : next;
  }
}

}  // namespace plait::cpu
