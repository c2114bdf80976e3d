#include "gil.hpp"

#include <unistd.h>

#include <utility>

#include "core/long_work.hpp"

namespace plait::python {
namespace {

thread_local MayReleaseGil* innermost = nullptr;
// Changed only with the GIL.
int calls_without_gil = 0;

void retake_gil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // At exit Python ends a daemon thread here by unwinding it, which would abort the process.
    while (true) pause();
  }
}

}  // namespace

MayReleaseGil::MayReleaseGil() noexcept : innermost_(&innermost), outer_(std::exchange(*innermost_, this)) {}

MayReleaseGil::~MayReleaseGil() {
  *innermost_ = outer_;
  if (released_ == nullptr) return;
  retake_gil(released_);
  --calls_without_gil;
}

void MayReleaseGil::listen() {
  detail::set_long_work_listener([]() noexcept {
    if (innermost == nullptr || innermost->released_ != nullptr) return;
    ++calls_without_gil;
    innermost->released_ = PyEval_SaveThread();
  });
}

bool MayReleaseGil::is_any_released() { return calls_without_gil > 0; }

HoldGil::HoldGil() noexcept : outer_(std::exchange(innermost, nullptr)) {}
HoldGil::~HoldGil() { innermost = outer_; }

}  // namespace plait::python
