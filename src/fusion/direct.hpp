#pragma once

// One operation on the CPU, by one of the interpreter's own loops and without the cost of a Program.

#include "fusion/fusion.hpp"

namespace plait::fusion {

/// From this many elements on, a Program is worth its cost, because it can be shared among threads.
inline constexpr int64_t kDirectElements = 32'768;

/// Stores `formula` of `arguments` in `result`, with the bits that a Program would give. Returns false, having done
/// nothing, if that takes more than one loop or the layouts do not suit it.
///
/// All the arrays are filled and on the CPU, and `result` has elements. Each argument broadcasts to it, and either lies
/// exactly on it or is apart from it.
bool run_directly(const Formula& formula, std::span<const Argument> arguments, const Array& result);

}  // namespace plait::fusion
