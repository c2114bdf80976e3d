#pragma once

#include "ops/common.hpp"

namespace plait::nn {

/// `mask` is added to the scores, or is true where one counts. A row that is all masked gives zeros.
inline Tensor masked_softmax(In scores, In mask) {
  const Tensor masked = mask.is_floating_point() ? scores + mask : where(mask, scores, -kInfinity);
  const Tensor sees_nothing = (masked == -kInfinity).all(-1, true);
  return where(sees_nothing, 0, softmax(where(sees_nothing, 0, masked)));
}

}  // namespace plait::nn
