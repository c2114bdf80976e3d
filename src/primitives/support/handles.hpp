#pragma once

// For code that keeps, copies or exports tensors instead of computing with them.

#include "autograd/record.hpp"
#include "core/fail.hpp"

namespace plait {

/// Equal for the handles of one tensor, and for no others while it lives. It is the word that each of them holds.
inline const void* identity_of(const Tensor& x) { return detail::Internals::impl(x); }
/// Likewise for the tensors on one storage.
inline const void* storage_identity_of(const Tensor& x) { return example_of(x).buffer.get(); }
/// How many handles a living tensor has.
inline std::uint32_t handle_count(const void* identity) {
  return static_cast<const detail::TensorImpl*>(identity)->references;
}

/// Throws AutogradError inside a `jvp` that `x` depends on, for an operation that would lose its tangent.
inline void check_no_tangent(const char* operation, const Tensor& x) {
  if (autograd::has_tangent(autograd::current(x)))
    fail<AutogradError>("{}: has no derivative in forward mode, and inside jvp this tensor has a tangent; detach() it",
                        operation);
}

}  // namespace plait
