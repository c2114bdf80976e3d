#pragma once

// One operation on the CPU, by one of the interpreter's own loops and without the cost of a Program.

#include <memory>

#include "fusion/fusion.hpp"

namespace plait::cpu {
class Routine;
}

namespace plait::fusion {

/// From this many elements on, a Program is worth its cost, because it can be shared among threads.
inline constexpr int64_t kDirectElements = 32'768;

/// Stores `formula` of `arguments` in `result`, with the bits that a Program would give. Returns false, having done
/// nothing, if that takes more than one loop or the layouts do not suit it.
///
/// All the arrays are filled and on the CPU, and `result` has elements. Each argument broadcasts to it, and either lies
/// exactly on it or is apart from it.
bool run_directly(const Formula& formula, std::span<const Argument> arguments, const Array& result);

/// Chooses once the loops that give step `result` of `program`, whose dense inputs are those `numbers` of one or two.
std::shared_ptr<const cpu::Routine> make_routine(Program program, std::uint8_t result,
                                                 std::span<const std::size_t> numbers);
/// On small, row-major arrays of one shape. Returns false, having done nothing, if the loops no longer serve.
bool run_directly(const cpu::Routine& routine, std::span<const Array* const> inputs, const Array& result);

}  // namespace plait::fusion
