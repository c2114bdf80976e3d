#pragma once

#include "ops/common.hpp"

namespace plait {

/// `options`, with what they leave open taken from `x`.
template <class Options>
Options like(const Tensor& x, Options options) {
  options.dtype = options.dtype.value_or(x.dtype());
  options.device = options.device.value_or(x.device());
  return options;
}

/// The new tensor `x` as a leaf that requires a gradient if asked.
inline Tensor as_leaf(Tensor x, bool requires_grad) {
  if (requires_grad) x.requires_grad_();
  return x;
}

}  // namespace plait
