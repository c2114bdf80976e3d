#include "ir/program.hpp"

#include <cassert>

namespace plait {

Constant make_constant(DType compute, Scalar value) {
  Constant constant{.u64 = 0};
  switch (compute) {
    case float32: constant.f32 = convert<float>(value); break;
    case float64: constant.f64 = convert<double>(value); break;
    case int32: constant.i32 = convert<std::int32_t>(value); break;
    case int64: constant.i64 = convert<std::int64_t>(value); break;
    case uint64: constant.u64 = convert<std::uint64_t>(value); break;
    default: fail_no_kernel("constant", compute);
  }
  return constant;
}

std::uint8_t Program::load(Access input) {
  const DType dtype = inputs.emplace_back(std::move(input)).dtype;
  return apply(Op::load, dtype, inputs.size() - 1);
}

std::uint8_t Program::position(Access input) {
  inputs.emplace_back(std::move(input));
  return apply(Op::position, int64, inputs.size() - 1);
}

std::uint8_t Program::constant(DType dtype, Scalar value) {
  constants.push_back(make_constant(compute_type(dtype), value));
  return apply(Op::constant, dtype, constants.size() - 1);
}

std::uint8_t Program::apply(Op op, DType dtype, std::uint8_t a, std::uint8_t b, std::uint8_t c) {
  assert(steps.size() < kMostSteps && inputs.size() <= kMostInputs);
  steps.push_back({op, dtype, {a, b, c}});
  return steps.size() - 1;
}

void Program::merge_dimensions() {
  InlineVector<Shape*, kMostInputs + kMostOutputs> strides;
  for (Access& input : inputs) strides.push_back(&input.strides);
  for (Output& output : outputs) strides.push_back(&output.target.strides);
  reduced = plait::merge_dimensions(shape, strides, reduced);
}

}  // namespace plait
