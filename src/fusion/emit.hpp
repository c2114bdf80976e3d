#pragma once

// Turning formulas into the steps of a Program.

#include "fusion/fusion.hpp"

namespace plait::fusion {

/// The dtype that argument number `i` is brought to.
inline DType argument_dtype(const Formula& formula, std::size_t i) {
  return formula.op == Op::where && i == 0 ? bool_ : formula.operands;
}

/// A load of `input`, shared with an equal one that the Program already has.
std::uint8_t emit_load(Program& program, Access input);
/// `step` as exactly `dtype`.
std::uint8_t emit_cast(Program& program, std::uint8_t step, DType dtype);
std::uint8_t emit_number(Program& program, const Formula& formula, std::size_t i, Scalar number);
/// `step` made fit to be argument number `i`.
std::uint8_t emit_argument(Program& program, const Formula& formula, std::size_t i, std::uint8_t step);
std::uint8_t emit_formula(Program& program, const Formula& formula, const std::array<std::uint8_t, 3>& arguments);

/// Whether the two reach the same element at every index of `shape`.
bool same_elements(const Access& a, const Access& b, const Shape& shape);

/// Runs `program`, and counts it in the thread's statistics.
void launch(Device device, Program& program);

}  // namespace plait::fusion
