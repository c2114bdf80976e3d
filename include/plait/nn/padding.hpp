#pragma once

#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct PadOptions {
  /// `"constant"`, `"reflect"` (about the edge, which is not repeated), `"replicate"` or `"circular"`.
  std::string_view mode = "constant";
  /// For `"constant"`.
  Scalar value = 0;
};
/// A copy with places added before and after the last dimension, then the one before it, and so on: `pad` holds a
/// pair for each. A negative width removes places. @positional @optional(value)
[[nodiscard]] PLAIT_API Tensor pad(const Tensor& input, const Shape& pad, const PadOptions& options = {});

}  // namespace plait::nn::functional
