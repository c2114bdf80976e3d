#pragma once

#include <array>
#include <cstdint>

#include "ir/program.hpp"

namespace plait::cpu::test {

/// Runs `program`, whose memory is the host's, one element at a time and as plainly as op.hpp can be read.
/// Transcendental functions, sums and products are worked out in long double and rounded once.
void run_reference(const Program& program);

/// Philox4x32-10 in full, of which `Op::philox` uses a part.
std::array<std::uint32_t, 4> philox4x32(std::array<std::uint32_t, 4> counter, std::array<std::uint32_t, 2> key);

/// A floating primitive before rounding. A unary one ignores `b`.
long double exact_result(Op op, long double a, long double b);

}  // namespace plait::cpu::test
