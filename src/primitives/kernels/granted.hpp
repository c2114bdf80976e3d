#pragma once

#include <optional>

#include "array/array.hpp"
#include "core/fail.hpp"

namespace plait::kernels {

[[noreturn]] inline void fail_declined(const char* operation) {
  fail<DeviceError>("{}: the device's backend has declined a part of work that it took", operation);
}

/// The result of a kernel that the backend is bound to give, having taken the whole work or its adjoint.
inline Array granted(const char* operation, std::optional<Array>&& result) {
  if (!result) fail_declined(operation);
  return std::move(*result);
}

}  // namespace plait::kernels
