#include "fusion/emit.hpp"

#include "fusion/pinned.hpp"

namespace plait::fusion {

bool same_elements(const Access& a, const Access& b, const Shape& shape) {
  if (a.memory != b.memory || a.dtype != b.dtype || a.offset != b.offset) return false;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (shape[d] != 1 && a.strides[d] != b.strides[d]) return false;
  return true;
}

std::uint8_t emit_load(Program& program, Access input) {
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    if (step.op == Op::load && same_elements(program.inputs[step.args[0]], input, program.shape)) return i;
  }
  return program.load(std::move(input));
}

std::uint8_t emit_cast(Program& program, std::uint8_t step, DType dtype) {
  return program.steps[step].dtype == dtype ? step : program.apply(Op::cast, dtype, step);
}

std::uint8_t emit_number(Program& program, const Formula& formula, std::size_t i, Scalar number) {
  const DType dtype = argument_dtype(formula, i);
  return program.constant(dtype == bool_ ? bool_ : compute_type(dtype), number);
}

std::uint8_t emit_argument(Program& program, const Formula& formula, std::size_t i, std::uint8_t step) {
  const DType dtype = argument_dtype(formula, i);
  // A narrow value is already held in its compute type.
  return compute_type(program.steps[step].dtype) == dtype ? step : emit_cast(program, step, dtype);
}

std::uint8_t emit_formula(Program& program, const Formula& formula, const std::array<std::uint8_t, 3>& arguments) {
  const auto [a, b, c] = arguments;
  if (formula.op == Op::cast || formula.op == Op::constant) return emit_cast(program, a, formula.result);
  if (is_comparison(formula.op) || compute_type(formula.operands) == compute_type(formula.result))
    return program.apply(formula.op, formula.result, a, b, c);
  return emit_cast(program, program.apply(formula.op, formula.operands, a, b, c), formula.result);
}

Statistics& statistics() {
  thread_local Statistics counts;
  return counts;
}

void launch(Device device, Program& program) {
  Statistics& counts = statistics();
  ++counts.programs;
  counts.operations += program.steps.size() - program.inputs.size() - program.constants.size();
  submit(device, numel(program.shape), &Backend::run, program);
}

}  // namespace plait::fusion
