#pragma once

#include "ir/descriptors/recurrence.hpp"
#include "primitives/common.hpp"

namespace plait {

using ir::Cell;
using ir::gate_count;
using ir::Unrolling;

/// The inputs of one layer in one direction. States, biases and the projection may be undefined.
namespace recurrent {
enum Input : std::size_t { kX, kH, kC, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kWeightHr, kInputCount };
using Inputs = std::array<Tensor, kInputCount>;
}  // namespace recurrent

/// For checked inputs in one working type: `h` after each row, the last `h`, and an LSTM's last `c`.
std::array<Tensor, 3> recurrence(const Unrolling& unrolling, const recurrent::Inputs& inputs);

}  // namespace plait
