#pragma once

// How much work a call is, by which an interpreter decides whether to give up its lock.

#include "backends/registry.hpp"

namespace plait::fusion {

/// A product does about this many multiplications in the time that other work takes for an element.
inline constexpr double kMultiplicationsPerElement = 16;

}  // namespace plait::fusion
