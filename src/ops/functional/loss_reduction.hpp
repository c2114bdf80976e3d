#pragma once

#include <string_view>

#include "primitives/common.hpp"

namespace plait::nn::functional {

/// Where an infinite one of `terms` has a share of zero, and so is no part of a loss.
inline Tensor is_void(In terms, In shares) { return where(shares == 0, abs(terms.detach()), 0) == kInfinity; }

/// `terms * shares`, but zero where that is void, as are both gradients there.
inline Tensor share_of(In terms, In shares) { return where(is_void(terms, shares), 0, terms) * shares; }

/// The `reduction` argument of a loss, checked.
class LossReduction {
 public:
  LossReduction(const char* operation, std::string_view kind) : kind_(kind) {
    if (kind != "mean" && kind != "sum" && kind != "none")
      fail<ValueError>(R"({}: reduction must be "mean", "sum" or "none", not "{}")", operation, kind);
  }

  bool keeps_terms() const { return kind_ == "none"; }
  bool is_mean() const { return kind_ == "mean"; }

  /// A mean divides by the sum of `weights`, or if those are undefined by the count.
  Tensor operator()(In losses, DType dtype, In weights = {}) const {
    if (keeps_terms()) return losses.to(dtype);
    if (!is_mean()) return losses.sum().to(dtype);
    return (weights.defined() ? losses.sum() / weights.sum() : losses.mean()).to(dtype);
  }

 private:
  std::string_view kind_;
};

}  // namespace plait::nn::functional
