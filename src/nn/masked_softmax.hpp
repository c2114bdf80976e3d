#pragma once

#include "ops/softmax.hpp"

namespace plait::nn {

/// `mask` is added to the scores, or is true where one counts. A row that is all masked gives zeros.
inline Tensor masked_softmax(In scores, In mask) {
  return weights_of_allowed(mask.is_floating_point() ? scores + mask : where(mask, scores, -kInfinity), -1);
}

}  // namespace plait::nn
