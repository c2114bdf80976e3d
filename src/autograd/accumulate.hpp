#pragma once

// Summing and keeping gradients, with as few copies as their owners allow.

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

inline constexpr int64_t kLargeGradient = int64_t{8} << 20;

inline int64_t bytes_of(const Array& x) { return x.numel() * static_cast<int64_t>(element_size(x.dtype())); }

/// `x`, summed along the dimensions in which `shape` is broadcast to it.
Tensor summed_to(Tensor x, const Shape& shape);

/// `gradient`, on a dense storage that nothing else shares, so that the user may write to it.
Tensor unshared(Tensor gradient);

/// As `unshared`, for the gradient of the leaf `x`, which as in PyTorch lies as `x` does.
Tensor unshared_for(const Array& x, Tensor gradient);

/// The sum, in the memory of one of the two if `gradient` has been computed and nothing else holds that one.
Tensor add_in_place(const Tensor& total, const Tensor& gradient);

/// The caller holds the lock of `impl`, which `set_data` may have changed since it was used.
void add_to_grad(detail::TensorImpl& impl, Tensor gradient);

}  // namespace plait::autograd
