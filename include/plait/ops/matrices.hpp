#pragma once

// Further products. The rules of `<plait/ops/product.hpp>` hold here too.

#include <plait/ops/product.hpp>

namespace plait {

/// As `addmm`, for `bmm(batch1, batch2)`. @in_place
[[nodiscard]] PLAIT_API Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
                                       AddmmOptions options = {});
/// As `addmm`, for the sum of `bmm(batch1, batch2)` over the batch. @in_place
[[nodiscard]] PLAIT_API Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
                                      AddmmOptions options = {});
/// As `addmm`, for `mv(mat, vec)`. @in_place
[[nodiscard]] PLAIT_API Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec,
                                     AddmmOptions options = {});
/// `beta * input + alpha * outer(vec1, vec2)`, which are promoted. A `beta` of 0 drops `input`, NaN and all. @in_place
[[nodiscard]] PLAIT_API Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2,
                                    AddmmOptions options = {});

/// Sums products over the last dimension of both. A 0-d operand just multiplies the other.
[[nodiscard]] PLAIT_API Tensor inner(const Tensor& input, const Tensor& other);
/// `dot` of two vectors.
[[nodiscard]] PLAIT_API Tensor vdot(const Tensor& input, const Tensor& other);
/// Another name for `outer`.
[[nodiscard]] PLAIT_API Tensor ger(const Tensor& input, const Tensor& vec2);
/// The Kronecker product: a copy of `other` for each element of `input`, times that element. They are promoted.
[[nodiscard]] PLAIT_API Tensor kron(const Tensor& input, const Tensor& other);

/// The product of the matrices, grouped so as to take the fewest multiplications. @unbound
[[nodiscard]] PLAIT_API Tensor chain_matmul(const std::vector<Tensor>& matrices);
/// The `n`th power of each square matrix. Throws ValueError if `n` is negative.
[[nodiscard]] PLAIT_API Tensor matrix_power(const Tensor& input, std::int64_t n);

}  // namespace plait
