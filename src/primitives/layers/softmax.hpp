#pragma once

#include "primitives/common.hpp"

namespace plait {

struct SoftmaxKind {
  bool is_log = false;
  /// Whether a row that is all -infinity has weights of zero, instead of NaN.
  bool allows_empty_rows = false;

  const char* name() const { return is_log ? "log_softmax" : "softmax"; }
};

/// Of a floating `x`.
Tensor softmax_along(In x, int64_t dim, SoftmaxKind kind);

/// Along the last dimension. `mask` is undefined, is added to the scores, or is true where one counts. A row that is
/// all masked gives zeros.
Tensor masked_softmax(In scores, In mask);

}  // namespace plait
