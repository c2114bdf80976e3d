#pragma once

// The profiler and anomaly mode see each call from Python as one operation, whatever it is composed of.

#include <functional>
#include <span>

#include "casters.hpp"
#include "runtime/observers.hpp"

namespace plait::python {

/// Returns `compute()`. Needs the GIL, and keeps it unless the caller has a MayReleaseGil. Any tensor may be undefined.
[[gnu::cold]] Tensor observe(std::string_view name, const Tensor& x, const Tensor* other,
                             const std::function<Tensor()>& compute);
[[gnu::cold]] std::vector<Tensor> observe(std::string_view name, std::span<const Tensor> inputs,
                                          const std::function<std::vector<Tensor>()>& compute);

/// The same for a function of Python's C interface, whose result it returns.
[[gnu::cold]] PyObject* observe_call(std::string_view name, vectorcallfunc function, PyObject* self,
                                     PyObject* const* arguments, std::size_t count_and_flag, PyObject* names);

/// Returns `compute()`, an operation on `x` and, unless that is null, on `other`.
template <class F>
Tensor as_operation(const char* name, const Tensor& x, const Tensor* other, const F& compute) {
  if (is_observed()) [[unlikely]]
    return observe(name, x, other, std::cref(compute));
  return compute();
}

}  // namespace plait::python
