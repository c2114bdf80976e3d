// Chooses a loop for each step, with the conversions around it.

#include <algorithm>
#include <cstring>

#include "backends/cpu/interpreter/plan.hpp"
#include "backends/cpu/simd/folds.hpp"

namespace plait::cpu {
namespace {

using Home = Value::Home;
using Kind = Instruction::Kind;
using Role = Port::Role;

/// Whether the result fits in any dtype that holds the operands.
bool keeps_range(Op op) {
  return is_comparison(op) || (op >= Op::minimum && op <= Op::bit_xor) || op == Op::shift_right || op == Op::fmod;
}

/// Whether the low bits of the result follow from the low bits of the operands.
bool wraps(Op op) { return (op >= Op::add && op <= Op::mul) || (op >= Op::bit_and && op <= Op::bit_xor); }

class Lowering {
 public:
  explicit Lowering(Plan& plan) : plan_(plan), loops_(plan.loops), values_(plan.values) {}

  void run() {
    const Program& program = plan_.program;
    for (std::size_t s = 0; s < program.steps.size(); ++s)
      of_step_[s] = cast(compute(program.steps[s]), program.steps[s].dtype);
    for (const Output& output : program.outputs) store(of_step_[output.step], output.target);
    for (const Reduction& reduction : program.reductions) {
      const ValueId step = of_step_[reduction.step];
      const ValueId value = fold_kernel(reduction.kind, dtype_of(step)).exists() ? step : widen(step);
      plan_.folded.push_back(is_uniform(value) ? copy(value) : value);
    }
  }

 private:
  bool is_uniform(ValueId value) const { return values_[value].home == Home::uniform; }
  DType dtype_of(ValueId value) const { return values_[value].dtype; }
  Constant* element(ValueId value) { return &values_[value].element; }

  ValueId make(DType dtype, Home home) {
    values_.push_back({dtype, home});
    return values_.size() - 1;
  }

  Instruction& emit(Kind kind, Op op, DType dtype, ValueId a, ValueId b, ValueId c) {
    const ValueId out = make(dtype, Home::temporary);
    values_[out].writer = plan_.code.size();
    return plan_.code.emplace_back(Instruction{kind, op, out, {a, b, c}, {}});
  }

  void add_port(const Access& access, ValueId value, Role role) {
    std::byte* first = role == Role::position ? nullptr : first_element(access);
    plan_.ports.push_back(
        {&access, first, value, static_cast<std::uint8_t>(element_size(dtype_of(value))), role, false});
  }

  ValueId compute(const Step& step) {
    const auto operand = [&](int i) { return of_step_[step.args[i]]; };
    switch (step.op) {
      case Op::load: return read(plan_.program.inputs[step.args[0]], Role::load);
      case Op::position: return read(plan_.program.inputs[step.args[0]], Role::position);
      case Op::constant: {
        const ValueId value = make(compute_type(step.dtype), Home::uniform);
        *element(value) = plan_.program.constants[step.args[0]];
        return value;
      }
      case Op::cast: return operand(0);
      case Op::where: return select(step.dtype, operand(0), operand(1), operand(2));
      default: return apply(step.op, step.dtype, operand(0), operand(info(step.op).arity - 1));
    }
  }

  ValueId read(const Access& input, Role role) {
    const bool uniform = std::all_of(input.strides.begin(), input.strides.end(), [](int64_t s) { return s == 0; });
    const ValueId value = make(role == Role::load ? input.dtype : int64, uniform ? Home::uniform : Home::input);
    if (!uniform) {
      add_port(input, value, role);
    } else if (role == Role::load) {
      std::memcpy(element(value), first_element(input), element_size(input.dtype));
    } else {
      element(value)->i64 = input.offset;
    }
    return value;
  }

  /// What depends only on uniform values is computed here and now, by the loop that a tile would use.
  ValueId map(DenseLoop loop, Op op, DType dtype, ValueId a, ValueId b) {
    if (is_uniform(a) && is_uniform(b)) {
      const ValueId value = make(dtype, Home::uniform);
      loop(element(value), element(a), element(b), 1);
      return value;
    }
    Instruction& instruction = emit(Kind::map, op, dtype, a, b, a);
    instruction.map = loop;
    return instruction.out;
  }

  ValueId cast(ValueId value, DType to) {
    for (DType from = dtype_of(value); from != to; from = dtype_of(value)) {
      const DType next = loops_.next_conversion(from, to);
      value = map(loops_.convert[from][next], Op::cast, next, value, value);
    }
    return value;
  }

  ValueId widen(ValueId value) { return cast(value, compute_type(dtype_of(value))); }

  /// Whether `value` is of the integer or bool `dtype` already, or is one number that `dtype` holds.
  bool fits(ValueId value, DType dtype) {
    if (dtype_of(value) == dtype) return true;
    if (!is_uniform(value)) return false;
    const Scalar number = load_scalar(element(value), dtype_of(value));
    return round_to(dtype, number).to<int64_t>() == number.to<int64_t>();
  }

  /// Whether a step comes to the same `result` when its operands are left as narrow as `dtype`.
  bool may_stay_narrow(Op op, DType dtype, DType result, ValueId a, ValueId b) {
    if (dtype != result && !keeps_range(op)) return false;
    if (dtype == result && dtype != bool_ && wraps(op) && (is_uniform(a) || is_uniform(b))) return true;
    return fits(a, dtype) && fits(b, dtype);
  }

  ValueId apply(Op op, DType result, ValueId a, ValueId b) {
    const Splat splat = is_uniform(a) == is_uniform(b) ? Splat::none : is_uniform(a) ? Splat::first : Splat::second;
    DType dtype = dtype_of(is_uniform(a) ? b : a);
    DenseLoop loop = loops_.narrow[op][dtype][splat];
    if (loop == nullptr || !may_stay_narrow(op, dtype, result, a, b)) {
      dtype = compute_type(dtype);
      loop = loops_.map[op][dtype][splat];
    }
    const ValueId first = cast(a, dtype);
    return map(loop, op, is_comparison(op) ? bool_ : dtype, first, a == b ? first : cast(b, dtype));
  }

  ValueId select(DType result, ValueId condition, ValueId a, ValueId b) {
    if (is_uniform(condition)) return *reinterpret_cast<const std::uint8_t*>(element(condition)) != 0 ? a : b;
    // Choosing commutes with a cast.
    const DType dtype = loops_.select[result][0][0] != nullptr ? result : compute_type(result);
    a = cast(a, dtype);
    b = cast(b, dtype);
    Instruction& instruction = emit(Kind::ternary, Op::where, dtype_of(a), condition, a, b);
    instruction.ternary = loops_.select[dtype_of(a)][is_uniform(a)][is_uniform(b)];
    return instruction.out;
  }

  ValueId copy(ValueId value) {
    Instruction& instruction =
        emit(is_uniform(value) ? Kind::fill : Kind::copy, Op::load, dtype_of(value), value, value, value);
    instruction.fill = loops_.copy[dtype_of(value)];
    return instruction.out;
  }

  void store(ValueId value, const Access& target) {
    if (values_[value].home != Home::temporary) value = copy(value);
    values_[value].home = Home::output;
    add_port(target, value, Role::store);
  }

  Plan& plan_;
  const Kernels& loops_;
  decltype(Plan::values)& values_;
  ValueId of_step_[Program::kMostSteps];
};

}  // namespace

void lower(Plan& plan) { Lowering(plan).run(); }

}  // namespace plait::cpu
