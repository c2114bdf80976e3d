#include "backends/gpu/steps.hpp"

#include <fmt/format.h>

#include "backends/gpu/expressions.hpp"

namespace plait::gpu {

Steps::Steps(const Program& program) : program_(program) {
  std::size_t widest = 1;
  weights_.resize(program.inputs.size());
  for (const Step& step : program.steps) {
    if (step.op != Op::load) continue;
    weights_[step.args[0]] = kReadWeight;
    widest = std::max(widest, element_size(program.inputs[step.args[0]].dtype));
  }
  for (const Output& output : program.outputs) {
    weights_.push_back(kWriteWeight);
    widest = std::max(widest, element_size(output.target.dtype));
  }
  // Each lane is a copy of the steps to compile, and a long chain is bound by arithmetic however it loads.
  constexpr std::size_t kLongChain = 64;
  lanes_ = std::min(lanes_for(widest), program.steps.size() > kLongChain ? 4 : 8);
}

Axes Steps::axes(std::size_t operands) const {
  Axes axes;
  for (std::size_t d = 0; d < program_.shape.size(); ++d) {
    int64_t* stride = axes.emplace_back(program_.shape[d], operands).strides.data();
    for (const Access& input : program_.inputs) *stride++ = input.strides[d];
    for (const Output& output : program_.outputs) *stride++ = output.target.strides[d];
  }
  return axes;
}

void Steps::describe(Variant& variant) const {
  variant.add(program_.inputs.size(), program_.steps.size(), program_.outputs.size());
  for (const Access& input : program_.inputs) variant.add(input.dtype);
  for (const Step& step : program_.steps) {
    // A constant is bound under its step's number, so its place in the Program makes no difference.
    const int used = step.op == Op::load || step.op == Op::position ? 1 : info(step.op).arity;
    variant.add(step.op, step.dtype, used > 0 ? step.args[0] : 0, used > 1 ? step.args[1] : 0,
                used > 2 ? step.args[2] : 0);
  }
  for (const Output& output : program_.outputs) variant.add(output.step, output.target.dtype);
}

void Steps::bind(Arguments& arguments) const {
  for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
    if (is_loaded(i)) {
      arguments.access({"in", i}, program_.inputs[i]);
    } else {
      arguments.offset({"in", i}, program_.inputs[i].offset);
    }
  }
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) arguments.access({"out", i}, program_.outputs[i].target);
  for (std::size_t i = 0; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    if (step.op == Op::constant)
      arguments.constant({"constant", i}, compute_type(step.dtype), program_.constants[step.args[0]]);
  }
}

std::string Steps::value(const Step& step, std::size_t number) const {
  const int first = step.args[0];
  const auto operand = [&](int i) { return fmt::format("v{}", step.args[i]); };
  switch (step.op) {
    case Op::load: {
      const DType dtype = program_.inputs[first].dtype;
      return cast(dtype, step.dtype, decode(dtype, fmt::format("lane_{}(&x{}, j)", bits_type(dtype), first)));
    }
    case Op::position:
      return cast(int64, step.dtype,
                  fmt::format("(i64)((u64)a.in{0}_offset + (Offset)(at[{0}] + j * a.step[{0}]))", first));
    case Op::constant: return narrow(step.dtype, fmt::format("a.constant{}", number));
    case Op::cast: return cast(program_.steps[first].dtype, step.dtype, operand(0));
    default:
      if (is_comparison(step.op)) return apply(step.op, program_.steps[first].dtype, operand(0), operand(1));
      return narrow(step.dtype, apply(step.op, step.dtype, operand(0), operand(1), operand(2)));
  }
}

// Every load comes before every store, because an output may lie on an input.
std::string Steps::source(const std::string& each_lane) const {
  std::string before;
  std::string lane;
  std::string after;
  for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
    if (!is_loaded(i)) continue;
    before +=
        fmt::format("  const Pack_{1} x{0} = load_{1}(in{0} + a.in{0}_offset + (Offset)at[{0}], a.step[{0}], count);\n",
                    i, bits_type(program_.inputs[i].dtype));
  }
  for (std::size_t i = 0; i < program_.steps.size(); ++i)
    lane +=
        fmt::format("    const {} v{} = {};\n", value_type(program_.steps[i].dtype), i, value(program_.steps[i], i));
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
    const Output& output = program_.outputs[i];
    const std::string bits = bits_type(output.target.dtype);
    before += fmt::format("  Pack_{} y{} = {{{{0}}}};\n", bits, i);
    lane += fmt::format("    put_{}(&y{}, j, {});\n", bits, i,
                        encode(output.target.dtype, fmt::format("v{}", output.step)));
    after += fmt::format("  store_{1}(out{0} + a.out{0}_offset + (Offset)at[{2}], a.step[{2}], count, &y{0});\n", i,
                         bits, program_.inputs.size() + i);
  }
  return fmt::format("{}  UNROLL for (int j = 0; j < LANES; ++j) {{\n{}{}  }}\n{}", before, lane, each_lane, after);
}

}  // namespace plait::gpu
