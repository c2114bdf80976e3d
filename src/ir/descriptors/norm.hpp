#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// How a norm sees its input: as `[samples, channels, places]`. The weight and the bias follow the channels.
struct NormSets {
  int64_t samples, channels, places;
  /// The runs of channels in each sample that share their statistics; 0 if each channel has its own, over all samples.
  int64_t groups;
  bool centres;
  double eps;

  int64_t statistics() const { return groups == 0 ? channels : samples * groups; }
};

/// Layer, group, batch or RMS normalisation, with an optional weight and bias. The first result is like `x`. If it
/// `keeps_statistics`, the mean, the variance and `1 / sqrt(variance + eps)` of each set follow, in the compute type.
struct Norm {
  NormSets sets;
  bool keeps_statistics;
  Operand x = {}, weight = {}, bias = {};

  static constexpr const char* kName = "norm";
  static constexpr std::array kInputs{&Norm::x, &Norm::weight, &Norm::bias};
};

/// Those that are `wanted` of the gradients of `x`, the weight and the bias. The last two have the compute type, and
/// the kernel may put a dimension of partial sums in front of them. `mean` may be left out unless it `centres`.
struct NormGradient {
  NormSets sets;
  std::array<bool, 3> wanted;
  Operand x = {}, weight = {}, mean = {}, factor = {}, gradient = {};

  static constexpr const char* kName = "norm_gradient";
  static constexpr std::array kInputs{&NormGradient::x, &NormGradient::weight, &NormGradient::mean,
                                      &NormGradient::factor, &NormGradient::gradient};
};

}  // namespace plait::ir
