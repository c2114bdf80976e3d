#pragma once

// Giving up the GIL costs more than a small operation, and deferral hides from a call's arguments how long it will
// take. So a call keeps the GIL until the library announces long work, and takes it back only when it returns, by which
// time it holds none of plait's locks.

#include <memory>

#include <nanobind/nanobind.h>

#include "runtime/in_turn.hpp"

namespace plait::python {

namespace nb = nanobind;

/// While this lives, the thread may lose the GIL, and must not touch a Python object.
class MayReleaseGil {
 public:
  MayReleaseGil() noexcept;
  MayReleaseGil(const MayReleaseGil&) = delete;
  MayReleaseGil& operator=(const MayReleaseGil&) = delete;
  ~MayReleaseGil();

  /// Has the library call the innermost of these before long work.
  static void listen();
  /// Whether some thread may be changing tensors, though the caller holds the GIL.
  static bool is_any_released();

 private:
  MayReleaseGil** innermost_;
  MayReleaseGil* outer_;
  PyThreadState* released_ = nullptr;
};

/// Holds the GIL, on any thread, for Python code that the library calls.
class HoldGil {
 public:
  HoldGil() noexcept;
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;
  ~HoldGil();

 private:
  MayReleaseGil* outer_;
  PyGILState_STATE state_;
};

[[noreturn]] void wait_for_exit() noexcept;

/// For a function of Python's C interface that may wait for the GIL. At exit Python ends a daemon thread there by
/// unwinding it, which would run destructors without the GIL and then abort the process.
template <class F>
decltype(auto) or_wait_for_exit(const F& enter_python) noexcept {
  try {
    return enter_python();
  } catch (...) {
    wait_for_exit();
  }
}

/// For a function that may give up the GIL: a user's, or one of NumPy's loops.
nb::object call_python(nb::handle function, const nb::tuple& arguments, nb::handle keywords = {});

template <class F>
decltype(auto) without_python(const F& work) {
  const MayReleaseGil guard;
  return work();
}

/// Shares a Python object, or something that holds one, in a way that the library may copy and drop without the GIL.
template <class T>
std::shared_ptr<T> share_with_library(T value) {
  constexpr auto drop = [](void* held) {
    if (!nb::is_alive()) return;
    const HoldGil gil;
    delete static_cast<T*>(held);
  };
  // A tensor on an array on a tensor, and so on, would overflow the stack if it were freed by recursion.
  return {new T(std::move(value)), [drop](T* held) { destroy_in_turn(held, drop); }};
}

}  // namespace plait::python
