#pragma once

// The switches of one thread that operations consult.

#include <cstdint>

#include "runtime/scoped.hpp"
#include "runtime/thread_local.hpp"

namespace plait {

struct Modes {
  bool grad = true;
  /// A bit for each DeviceType on which operations follow their precision policies. None is set inside an operation.
  std::uint8_t autocast = 0;
  /// Whether operations are the parts of another, which may itself be recorded.
  bool is_within_operation = false;
  /// Operations see, and pass on, only the tangents of the levels from the first of these up to, but not, the second.
  std::uint64_t tangents_from = 0, tangents_below = UINT64_MAX;
};

namespace detail {
PLAIT_QUICK_THREAD_LOCAL inline constinit thread_local Modes modes;
}  // namespace detail

inline bool is_autocasting() noexcept { return detail::modes.autocast != 0; }

/// Keeps the parts of an operation from following precision policies of their own.
struct NoAutocast : Scoped<std::uint8_t> {
  [[nodiscard]] NoAutocast() noexcept : Scoped(detail::modes.autocast, 0) {}
};

/// Replaces all of this thread's modes for as long as it lives.
struct WithModes : Scoped<Modes> {
  [[nodiscard]] explicit WithModes(const Modes& modes) noexcept : Scoped(detail::modes, modes) {}
};

/// For the body of an operation that gives its own derivatives. Unlike NoGrad, it also stops forward mode and autocast.
struct Unrecorded : WithModes {
  [[nodiscard]] Unrecorded() noexcept : WithModes({.grad = false, .is_within_operation = true, .tangents_below = 0}) {}
};

}  // namespace plait
