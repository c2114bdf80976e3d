#pragma once

// Giving up the GIL costs more than a small operation, and deferral hides from a call's arguments how long it will
// take. So a call keeps the GIL until the library announces long work, and takes it back only when it returns, by which
// time it holds none of plait's locks.

#include <memory>

#include <nanobind/nanobind.h>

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
  nb::gil_scoped_acquire acquired_;
  MayReleaseGil* outer_;
};

template <class F>
decltype(auto) without_python(const F& work) {
  const MayReleaseGil guard;
  return work();
}

/// Calls `destroy(held)` with the GIL, unless Python has ended.
void drop_with_gil(void* held, void (*destroy)(void*));

/// Shares a Python object, or something that holds one, in a way that the library may copy and drop without the GIL.
template <class T>
std::shared_ptr<T> share_with_library(T value) {
  return {new T(std::move(value)),
          [](T* held) { drop_with_gil(held, [](void* own) { delete static_cast<T*>(own); }); }};
}

}  // namespace plait::python
