#pragma once

// How much work a call is, by which an interpreter decides whether to give up its lock.

#include "backends/registry.hpp"

namespace plait::fusion {

/// A product does about this many multiplications in the time that other work takes for an element.
inline constexpr double kMultiplicationsPerElement = 16;

/// To be called before one of the CPU's own kernels, which are not reached through `backend_for`.
inline void announce_kernel(double elements) { backend_for(Device(), elements); }

}  // namespace plait::fusion
