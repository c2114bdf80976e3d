#pragma once

// For primitives whose kernels serve only plain evaluation and first gradients, and whose twins serve the rest.

#include "primitives/support/slabs.hpp"

namespace plait {

/// Whether any of `tensors`, which may be undefined, is batched or has a tangent.
inline bool is_transformed(std::span<const Tensor> tensors) {
  const auto has_tangent = [](In x) { return x.defined() && autograd::has_tangent(autograd::current(x)); };
  return is_batched(tensors) || std::ranges::any_of(tensors, has_tangent);
}

/// The `wanted` gradients of `formula(inputs)`, which is computed again for them.
template <class F>
std::vector<Tensor> gradients_of_whole(std::span<const Tensor> inputs, std::span<const bool> wanted, In gradient,
                                       const F& formula) {
  return gradients_in_slabs(Slabs(Shape(), DimSet(), 1), inputs, wanted, gradient,
                            [&](const Slab&, std::span<const Tensor> parts) { return formula(parts); });
}

}  // namespace plait
