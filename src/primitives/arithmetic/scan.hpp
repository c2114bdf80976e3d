#pragma once

#include "primitives/common.hpp"

namespace plait {

/// The running sums or products along `dim`, in the dtype of `x`.
Tensor scan(Reduce kind, const Tensor& x, std::size_t dim);

/// Replaces `x` by its running sums or products along `dim`, in its own dtype. Returns `x`.
const Tensor& scan_in_place(Reduce kind, const Tensor& x, Dim dim);

/// The gradient of `rows`, given that of the product of each, which has a last size of 1.
Tensor row_product_gradient(const Tensor& gradient, const Tensor& rows);

}  // namespace plait
