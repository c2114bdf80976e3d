#pragma once

#include "ops/slabs.hpp"

namespace plait {

/// `multiply(x)`, which takes the rows of `x` as one matrix and gives `width` results for each. If that would copy
/// them, it gets a slab at a time.
template <class F>
Tensor by_row_slabs(In x, int64_t width, const F& multiply) {
  const Layout& layout = array_of(x).layout;
  const int64_t depth = layout.shape.back();
  if (layout.rank() < 3 || layout.numel() <= kSlabElements || layout.reshaped({layout.numel() / depth, depth}))
    return multiply(x);
  // With fewer, the other operand would be read too often.
  constexpr int64_t kLeastRows = 512;
  const int64_t rows = std::max(slab_elements(x.device()) / std::max(depth, width), kLeastRows);
  return by_slabs({layout.shape, dim_bit(layout.rank() - 1), std::min(rows, layout.numel() / depth) * depth}, multiply,
                  x);
}

/// Adds the product into `x` as it is computed, if a kernel can. Otherwise it does nothing and returns false.
bool try_addmm_in_place(In x, In a, In b, const AddmmOptions& options);

}  // namespace plait
