#pragma once

// An index is a tensor of any integer dtype. One out of range is an IndexError: at the call on the CPU, and by the next
// read on a GPU. Where indices repeat in a write, the last one wins.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

/// For `dim` 1, `out[i][j] = x[i][index[i][j]]`. `index` has the rank of `x` and is no larger in other dimensions.
[[nodiscard]] PLAIT_API Tensor gather(const Tensor& x, Dim dim, const Tensor& index);
/// As `gather`, with `x` and `index` broadcast in the other dimensions; with no `dim`, both are flattened.
[[nodiscard]] PLAIT_API Tensor take_along_dim(const Tensor& x, const Tensor& index, std::optional<Dim> dim = {});

struct ScatterOptions {
  /// Empty to replace, `"add"` or `"multiply"`.
  std::string_view reduce = {};
};
/// A copy of `x` with, for `dim` 1, `out[i][index[i][j]] = source[i][j]`.
[[nodiscard]] PLAIT_API Tensor scatter(const Tensor& x, Dim dim, const Tensor& index, const Operand& source,
                                       ScatterOptions options = {});
/// As `scatter`, adding.
[[nodiscard]] PLAIT_API Tensor scatter_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source);

/// The places along `dim` that the vector `index` names.
[[nodiscard]] PLAIT_API Tensor index_select(const Tensor& x, Dim dim, const Tensor& index);

struct IndexAddOptions {
  /// Multiplies `source`.
  Scalar alpha = 1;
};
/// A copy of `x` with place `i` of `source` along `dim` added to place `index[i]`.
[[nodiscard]] PLAIT_API Tensor index_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source,
                                         IndexAddOptions options = {});
/// A copy of `x` with `values` written, or added, where the index tensors or masks for its leading dimensions point.
[[nodiscard]] PLAIT_API Tensor index_put(const Tensor& x, const std::vector<Tensor>& indices, const Operand& values,
                                         Flag accumulate = false);

/// A copy of `x` with `value`, a number or a 0-d tensor, where the bool tensor `mask` holds.
[[nodiscard]] PLAIT_API Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
/// A vector of the elements where `mask` holds; the two broadcast.
[[nodiscard]] PLAIT_API Tensor masked_select(const Tensor& x, const Tensor& mask);
/// The indices of the non-zero elements, one row each, in row-major order.
[[nodiscard]] PLAIT_API Tensor nonzero(const Tensor& x);
/// The columns of `nonzero(condition)`.
[[nodiscard]] PLAIT_API std::vector<Tensor> where(const Tensor& condition);

/// A copy with zeros below `diagonal` in the last two dimensions.
[[nodiscard]] PLAIT_API Tensor triu(const Tensor& x, std::int64_t diagonal = 0);
/// A copy with zeros above `diagonal` in the last two dimensions.
[[nodiscard]] PLAIT_API Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
/// A matrix with the vector `x` on a diagonal, or a copy of a diagonal of the matrix `x`.
[[nodiscard]] PLAIT_API Tensor diag(const Tensor& x, std::int64_t diagonal = 0);

}  // namespace plait
