#pragma once

// Unless it says otherwise, the operands of a product have one dtype, which is not bool; as in PyTorch, they are not
// promoted.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

/// The matrix product of the last two dimensions; those before them broadcast. A vector is taken as a row on the left
/// and as a column on the right. Throws ShapeError if the inner sizes differ.
[[nodiscard]] PLAIT_API Tensor matmul(const Tensor& input, const Tensor& other);
/// `matmul` of two matrices.
[[nodiscard]] PLAIT_API Tensor mm(const Tensor& input, const Tensor& mat2);
/// `matmul` of two equal batches of matrices.
[[nodiscard]] PLAIT_API Tensor bmm(const Tensor& input, const Tensor& mat2);
/// `matmul` of a matrix and a vector.
[[nodiscard]] PLAIT_API Tensor mv(const Tensor& input, const Tensor& vec);
/// The sum of the elementwise products of two tensors of one shape.
[[nodiscard]] PLAIT_API Tensor dot(const Tensor& input, const Tensor& tensor);
/// The matrix of `input[i] * vec2[j]` for two vectors, which are promoted.
[[nodiscard]] PLAIT_API Tensor outer(const Tensor& input, const Tensor& vec2);

struct AddmmOptions {
  Scalar beta = 1;
  Scalar alpha = 1;
};
/// `beta * input + alpha * mm(mat1, mat2)`, to whose shape `input` broadcasts. A factor of 0 drops its term, NaN and
/// all. @in_place
[[nodiscard]] PLAIT_API Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2,
                                     AddmmOptions options = {});

/// The cross product along `dim`, or else along the first dimension of `input` that has size 3. The others broadcast.
[[nodiscard]] PLAIT_API Tensor cross(const Tensor& input, const Tensor& other, std::optional<Dim> dim = {});

/// Multiplies `operands` and sums over the letters that the output lacks, as in `einsum("bij,bjk->bik", {a, b})`.
///
/// `...` stands for the dimensions that have no letter, and a size of 1 broadcasts. A letter that repeats in an operand
/// takes its diagonal. Without `->`, the output is `...` and then the letters that occur once, from A to Z and a to z.
/// Operands are promoted if no sum runs over two of them, and integers summed within one operand give int64. With one
/// operand and no sum, the result is a view. @unbound
[[nodiscard]] PLAIT_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

/// Sums products over the last `count` dimensions of `a` and the first `count` of `b`. @unbound
[[nodiscard]] PLAIT_API Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t count = 2);
/// Sums products over each of `a_dims` paired with its one of `b_dims`. @unbound
[[nodiscard]] PLAIT_API Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_dims, const Dims& b_dims);
/// Refused, because `tensordot(a, b, {1})` looks like a dimension and would be a count.
void tensordot(const Tensor&, const Tensor&, std::initializer_list<int>) = delete;

struct CdistOptions {
  /// Or `"use_mm_for_euclid_dist"` or `"donot_use_mm_for_euclid_dist"`. Near points are measured directly in any mode.
  std::string_view compute_mode = "use_mm_for_euclid_dist_if_necessary";
};
/// The `p`-norm distance from each row of `x1` to each row of `x2`, which are floating; leading dimensions broadcast.
/// The gradient at a distance of 0 is 0. @positional
[[nodiscard]] PLAIT_API Tensor cdist(const Tensor& x1, const Tensor& x2, double p = 2.0, CdistOptions options = {});
/// Refused, because `{}` looks like the options and would be a `p` of 0.
void cdist(const Tensor&, const Tensor&, std::initializer_list<std::nullptr_t>) = delete;

}  // namespace plait
