#pragma once

// The switches of one thread that operations consult.

#include "runtime/thread_local.hpp"

namespace plait {

struct Modes {
  bool grad = true;
  /// Whether operations follow their precision policies. It is off inside an operation, whatever the user has chosen.
  bool autocast = false;
};

namespace detail {
PLAIT_QUICK_THREAD_LOCAL inline constinit thread_local Modes modes;
}  // namespace detail

inline bool is_autocasting() noexcept { return detail::modes.autocast; }

/// Sets one of this thread's modes for as long as it lives.
template <auto kMode, auto kValue>
class WithMode {
 public:
  [[nodiscard]] WithMode() noexcept : before_(detail::modes.*kMode) { detail::modes.*kMode = kValue; }
  WithMode(const WithMode&) = delete;
  WithMode& operator=(const WithMode&) = delete;
  ~WithMode() { detail::modes.*kMode = before_; }

 private:
  decltype(kValue) before_;
};

/// Keeps the parts of an operation from following precision policies of their own.
using NoAutocast = WithMode<&Modes::autocast, false>;

}  // namespace plait
