#pragma once

#include <string_view>

#include "ops/common.hpp"

namespace plait::nn::functional {

/// The `reduction` argument of a loss, checked.
class LossReduction {
 public:
  LossReduction(const char* operation, std::string_view kind) : kind_(kind) {
    if (kind != "mean" && kind != "sum" && kind != "none")
      fail<ValueError>(R"({}: reduction must be "mean", "sum" or "none", not "{}")", operation, kind);
  }

  /// A mean divides by the sum of `weights`, or if those are undefined by the count.
  Tensor operator()(In losses, DType dtype, In weights = {}) const {
    if (kind_ == "none") return losses.to(dtype);
    if (kind_ == "sum") return losses.sum().to(dtype);
    return (weights.defined() ? losses.sum() / weights.sum() : losses.mean()).to(dtype);
  }

 private:
  std::string_view kind_;
};

}  // namespace plait::nn::functional
