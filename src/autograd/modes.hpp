#pragma once

// The switches of one thread that operations consult.

#include <cstdint>
#include <type_traits>
#include <utility>

#include "runtime/thread_local.hpp"

namespace plait {

struct Modes {
  bool grad = true;
  /// A bit for each DeviceType on which operations follow their precision policies. None is set inside an operation.
  std::uint8_t autocast = 0;
  /// Operations see, and pass on, only the tangents of the levels from the first of these up to, but not, the second.
  std::uint64_t tangents_from = 0, tangents_below = UINT64_MAX;
};

namespace detail {
PLAIT_QUICK_THREAD_LOCAL inline constinit thread_local Modes modes;
}  // namespace detail

inline bool is_autocasting() noexcept { return detail::modes.autocast != 0; }

/// Sets one of this thread's modes for as long as it lives.
template <auto kMode, auto kValue>
class WithMode {
 public:
  [[nodiscard]] WithMode() noexcept : before_(detail::modes.*kMode) { detail::modes.*kMode = kValue; }
  WithMode(const WithMode&) = delete;
  WithMode& operator=(const WithMode&) = delete;
  ~WithMode() { detail::modes.*kMode = before_; }

 private:
  std::remove_reference_t<decltype(detail::modes.*kMode)> before_;
};

/// Keeps the parts of an operation from following precision policies of their own.
using NoAutocast = WithMode<&Modes::autocast, 0>;

/// Replaces all of this thread's modes for as long as it lives.
class WithModes {
 public:
  [[nodiscard]] explicit WithModes(const Modes& modes) noexcept : before_(std::exchange(detail::modes, modes)) {}
  WithModes(const WithModes&) = delete;
  WithModes& operator=(const WithModes&) = delete;
  ~WithModes() { detail::modes = before_; }

 private:
  Modes before_;
};

/// For the body of an operation that gives its own derivatives. Unlike NoGrad, it also stops forward mode and autocast.
struct Unrecorded : WithModes {
  [[nodiscard]] Unrecorded() noexcept : WithModes({.grad = false, .tangents_below = 0}) {}
};

}  // namespace plait
