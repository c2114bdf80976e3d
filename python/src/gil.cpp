#include "gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "call_sites.hpp"
#include "runtime/long_work.hpp"

namespace plait::python {
namespace {

thread_local MayReleaseGil* innermost = nullptr;
// Changed only with the GIL.
int calls_without_gil = 0;
thread_local int own_calls_without_gil = 0;

PyGILState_STATE ensure_gil() noexcept {
  // The interpreter may have gone altogether while a daemon thread was in a long call.
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) wait_for_exit();
  return or_wait_for_exit(PyGILState_Ensure);
}

}  // namespace

void wait_for_exit() noexcept {
  while (true) pause();
}

nb::object call_python(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  PyObject* result = or_wait_for_exit([&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

MayReleaseGil::MayReleaseGil() noexcept : innermost_(&innermost), outer_(std::exchange(*innermost_, this)) {}

MayReleaseGil::~MayReleaseGil() {
  *innermost_ = outer_;
  if (released_ == nullptr) return;
  or_wait_for_exit([&] { PyEval_RestoreThread(released_); });
  drop_call_site(this);
  --calls_without_gil;
  --own_calls_without_gil;
}

void MayReleaseGil::listen() {
  detail::set_long_work_listener([]() noexcept {
    if (innermost == nullptr || innermost->released_ != nullptr) return;
    keep_call_site(innermost);
    ++calls_without_gil;
    ++own_calls_without_gil;
    innermost->released_ = PyEval_SaveThread();
  });
  pthread_atfork(nullptr, nullptr, [] { calls_without_gil = own_calls_without_gil; });
}

bool MayReleaseGil::is_any_released() { return calls_without_gil > 0; }

HoldGil::HoldGil() noexcept : outer_(std::exchange(innermost, nullptr)), state_(ensure_gil()) {}

HoldGil::~HoldGil() {
  innermost = outer_;
  PyGILState_Release(state_);
}

}  // namespace plait::python
