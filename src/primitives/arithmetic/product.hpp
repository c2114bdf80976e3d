#pragma once

#include "primitives/support/slabs.hpp"

namespace plait {

/// Throws unless `a` and `b` have one device, and one dtype that is not bool.
void check_factors(const char* name, In a, In b);

/// `matmul`, under any `name`.
Tensor product(const char* name, In a, In b);

/// `beta * x + alpha * y` for a product `y`, in the dtype of `x`. A factor of 0 drops its term, NaN and all.
Tensor weighted_sum(const char* name, In x, In y, const AddmmOptions& options);
/// `beta * x + alpha * (a @ b)`, of matrices with one device and dtype.
Tensor add_product(In x, In a, In b, const AddmmOptions& options);
/// The same into `x`, if a kernel can. Otherwise it does nothing and returns false.
bool try_add_product_to(In x, In a, In b, const AddmmOptions& options);

/// `x @ weight.T + bias`, for a matrix `weight`, which may be in half precision beside float32. The bias may be
/// undefined, and the operands have been checked.
Tensor affine_map(In x, In weight, In bias);

}  // namespace plait
