#pragma once

#include "primitives/common.hpp"

namespace plait {

// For a floating `x` in which -infinity forbids a choice. A row that forbids all has weights of zero, where `softmax`
// and `log_softmax` give NaN.
Tensor weights_of_allowed(In x, int64_t dim);
Tensor log_weights_of_allowed(In x, int64_t dim);

}  // namespace plait
