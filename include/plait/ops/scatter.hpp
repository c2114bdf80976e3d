#pragma once

// More reads and writes by index. The rules of `<plait/ops/basic/selection.hpp>` hold here too.

#include <plait/ops/basic/selection.hpp>

namespace plait {

/// The elements at the row-major places `index`, in its shape. A negative place counts from the end.
[[nodiscard]] PLAIT_API Tensor take(const Tensor& input, const Tensor& index);
/// A copy of `input` with the elements of `source` written, or added, where `take` would read.
[[nodiscard]] PLAIT_API Tensor put(const Tensor& input, const Tensor& index, const Tensor& source,
                                   Flag accumulate = false);
/// `put`, in place. @method_only
PLAIT_API const Tensor& put_(const Tensor& input, const Tensor& index, const Tensor& source, Flag accumulate = false);

/// A copy of `input` with place `i` of `source` along `dim` at place `index[i]`.
[[nodiscard]] PLAIT_API Tensor index_copy(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source);
/// `index_copy`, in place. @method_only
PLAIT_API const Tensor& index_copy_(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source);

/// A copy of `input` with `value`, a number or a 0-d tensor, at the places `index` along `dim`. A negative one counts
/// from the end.
[[nodiscard]] PLAIT_API Tensor index_fill(const Tensor& input, Dim dim, const Tensor& index, const Operand& value);
/// `index_fill`, in place. @method_only
PLAIT_API const Tensor& index_fill_(const Tensor& input, Dim dim, const Tensor& index, const Operand& value);

struct IncludeSelfOption {
  /// Whether an element of `input` takes part where values arrive. It stays wherever none does.
  bool include_self = true;
};
/// As `scatter`, with the values that go to one place combined by `reduce`: `"sum"`, `"prod"`, `"mean"`, `"amax"` or
/// `"amin"`. A mean of integers rounds down. Tied extremes share the gradient.
[[nodiscard]] PLAIT_API Tensor scatter_reduce(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src,
                                              std::string_view reduce, IncludeSelfOption options = {});
/// `scatter_reduce`, in place. @method_only
PLAIT_API const Tensor& scatter_reduce_(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src,
                                        std::string_view reduce, IncludeSelfOption options = {});

/// As `index_add`, combining as `scatter_reduce` does.
[[nodiscard]] PLAIT_API Tensor index_reduce(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source,
                                            std::string_view reduce, IncludeSelfOption options = {});
/// `index_reduce`, in place. @method_only
PLAIT_API const Tensor& index_reduce_(const Tensor& input, Dim dim, const Tensor& index, const Tensor& source,
                                      std::string_view reduce, IncludeSelfOption options = {});

/// A copy of `input` with the first elements of `source`, in row-major order, where the bool `mask` holds. `input` and
/// `mask` broadcast. Throws ShapeError if `source` has too few. @in_place
[[nodiscard]] PLAIT_API Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source);

/// A tensor like `input` that holds `value`, a number or a 0-d tensor, throughout. @no_method
[[nodiscard]] PLAIT_API Tensor fill(const Tensor& input, const Operand& value);
/// Writes `fill_value` where all the indices are equal; above two dimensions, so must the sizes be. With `wrap`, a tall
/// matrix starts a new diagonal one row after each ends. @method_only
PLAIT_API const Tensor& fill_diagonal_(const Tensor& input, Scalar fill_value, Flag wrap = false);

}  // namespace plait
