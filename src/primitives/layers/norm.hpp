#pragma once

#include "ir/descriptors/norm.hpp"
#include "primitives/common.hpp"

namespace plait {

/// Layer, group, batch and RMS normalisation, which differ in the dimensions that they take statistics over.
struct NormSettings {
  const char* name;
  /// Negative, so that they stay right when examples are put in front.
  Dims dims;
  /// The same, as a kernel sees it.
  ir::NormSets sets;
  /// Whether the result lies as the input does, and not in row-major order. Only the twin does that.
  bool keeps_order = false;
};

/// In the working type, with the dimensions kept and no derivatives.
struct Moments {
  Tensor mean, variance;
};

/// The weight and bias, if defined, broadcast to `x`. Its moments go to `measured`, unless that is null.
Tensor standardize(const NormSettings& norm, In x, In weight, In bias, Moments* measured = nullptr);

/// The weight and the bias may be undefined.
inline Tensor scale_and_shift(In x, In weight, In bias) {
  const Tensor scaled = weight.defined() ? x * weight : x;
  return bias.defined() ? scaled + bias : scaled;
}

}  // namespace plait
