#pragma once

// The operands of a product have one dtype, which is not bool; as in PyTorch, they are not promoted.

#include <plait/arguments.hpp>

namespace plait {

/// The matrix product of the last two dimensions; those before them broadcast. A vector is taken as a row on the left
/// and as a column on the right.
[[nodiscard]] PLAIT_API Tensor matmul(const Tensor& a, const Tensor& b);
/// `matmul` of two matrices.
[[nodiscard]] PLAIT_API Tensor mm(const Tensor& a, const Tensor& b);
/// `matmul` of two equal batches of matrices.
[[nodiscard]] PLAIT_API Tensor bmm(const Tensor& a, const Tensor& b);
/// `matmul` of a matrix and a vector.
[[nodiscard]] PLAIT_API Tensor mv(const Tensor& matrix, const Tensor& vector);
/// The sum of the elementwise products of two tensors of one shape.
[[nodiscard]] PLAIT_API Tensor dot(const Tensor& a, const Tensor& b);

}  // namespace plait
