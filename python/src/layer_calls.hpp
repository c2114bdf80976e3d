#pragma once

// What the bindings of nn.functional share.

#include <plait/nn/convolution.hpp>

#include "autograd/record.hpp"
#include "define.hpp"
#include "primitives/storage/write.hpp"

namespace plait::python {

/// `x`, or a clone if derivatives may need the values that are about to be overwritten.
inline Tensor kept_for_derivatives(In x) { return autograd::is_recorded(x) ? x.clone() : x; }

/// `layer(x)`, which is written to `x` if `in_place`.
template <class Layer>
Tensor run_layer(In x, bool in_place, const Layer& layer) {
  if (!in_place) return layer(x);
  const Tensor source = kept_for_derivatives(x);
  Tensor y = layer(source);
  return y.is_same(source) ? x : write("copy_", x, std::move(y));
}

/// Broadcasting `[n, 1]` with `[n]` is a common slip, which trains to a wrong answer.
void warn_if_shapes_differ(const char* operation, In input, In target);

/// The reduction that PyTorch's deprecated flags stand for, with a warning, or else `reduction`.
std::string_view chosen_reduction(Maybe<bool> size_average, Maybe<bool> reduce, std::string_view reduction);

using PaddingArgument = const std::variant<std::string_view, Dims>&;
inline nn::functional::Padding padding_of(PaddingArgument padding) {
  return std::visit([](const auto& given) { return nn::functional::Padding(given); }, padding);
}

}  // namespace plait::python
