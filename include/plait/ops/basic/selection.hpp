#pragma once

// An index is a tensor of any integer dtype. One out of range is an IndexError: at the call on the CPU, and by the next
// read on a GPU. Where indices repeat in a write, the last one wins.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

/// For `dim` 1, `out[i][j] = input[i][index[i][j]]`. `index` has the rank of `input` and is no larger in other
/// dimensions.
[[nodiscard]] PLAIT_API Tensor gather(const Tensor& input, Dim dim, const Tensor& index);

struct ScatterOptions {
  /// `"add"` or `"multiply"`; it replaces unless told.
  std::string_view reduce = {};
};
/// A copy of `input` with, for `dim` 1, `out[i][index[i][j]] = src[i][j]`. @in_place(own) @unbound
[[nodiscard]] PLAIT_API Tensor scatter(const Tensor& input, Dim dim, const Tensor& index, const Operand& src,
                                       ScatterOptions options = {});
/// As `scatter`, adding. @in_place(own)
[[nodiscard]] PLAIT_API Tensor scatter_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src);

/// The places along `dim` that the vector `index` names.
[[nodiscard]] PLAIT_API Tensor index_select(const Tensor& input, Dim dim, const Tensor& index);

struct IndexAddOptions {
  /// Multiplies `source`.
  Scalar alpha = 1;
};
/// A copy of `input` with place `i` of `source` along `dim` added to place `index[i]`. @in_place(own)
[[nodiscard]] PLAIT_API Tensor index_add(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source,
                                         IndexAddOptions options = {});
/// A copy of `input` with `values` written, or added, where the index tensors or masks for its leading dimensions
/// point. @in_place(own)
[[nodiscard]] PLAIT_API Tensor index_put(const Tensor& input, const std::vector<Tensor>& indices, const Operand& values,
                                         Flag accumulate = false);

/// A copy of `input` with `value`, a number or a 0-d tensor, where the bool tensor `mask` holds. @in_place
[[nodiscard]] PLAIT_API Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
/// A vector of the elements where `mask` holds; the two broadcast.
[[nodiscard]] PLAIT_API Tensor masked_select(const Tensor& input, const Tensor& mask);
/// The indices of the non-zero elements, one row each, in row-major order.
[[nodiscard]] PLAIT_API Tensor nonzero(const Tensor& input);

/// A copy with zeros below `diagonal` in the last two dimensions. @in_place
[[nodiscard]] PLAIT_API Tensor triu(const Tensor& input, std::int64_t diagonal = 0);
/// A copy with zeros above `diagonal` in the last two dimensions. @in_place
[[nodiscard]] PLAIT_API Tensor tril(const Tensor& input, std::int64_t diagonal = 0);

}  // namespace plait
