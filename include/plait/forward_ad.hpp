#pragma once

// Forward mode by hand. `func::jvp` does the same for one function.

#include <memory>

#include <plait/tensor.hpp>

namespace plait::autograd::forward_ad {

/// Lets this thread give tensors tangents. When it ends, they all lose them.
class PLAIT_API DualLevel {
 public:
  [[nodiscard]] DualLevel();
  DualLevel(const DualLevel&) = delete;
  DualLevel& operator=(const DualLevel&) = delete;
  ~DualLevel();

 private:
  friend struct DualState;
  std::unique_ptr<struct DualState> state_;
};

/// A tensor without its tangent, and that tangent, which is undefined if there is none.
struct UnpackedDualTensor {
  Tensor primal;
  Tensor tangent;
};

/// A tensor on the storage of `tensor` that carries a copy of `tangent`, as does whatever is computed from it. Throws
/// AutogradError outside a DualLevel.
[[nodiscard]] PLAIT_API Tensor make_dual(const Tensor& tensor, const Tensor& tangent);

/// The two parts of `tensor` at the innermost DualLevel. The tangent is a copy, and so is a primal with a history.
[[nodiscard]] PLAIT_API UnpackedDualTensor unpack_dual(const Tensor& tensor);

}  // namespace plait::autograd::forward_ad
