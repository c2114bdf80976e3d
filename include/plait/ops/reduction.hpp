#pragma once

// The rules of `<plait/ops/basic/reduction.hpp>` hold here too.

#include <initializer_list>
#include <string_view>

#include <plait/ops/basic/reduction.hpp>

namespace plait {

struct VarianceOptions {
  /// Taken from the count before dividing by it; 1 unless told.
  Number correction = 1;
  bool keepdim = false;
};
/// The variance along `dim`. Needs a floating dtype. @optional(correction)
[[nodiscard]] PLAIT_API Tensor var(const Tensor& input, const Dims& dim = {}, VarianceOptions options = {});
/// The square root of `var`.
/// In C++, outside namespace plait, write `plait::std(x)` or `x.std()`. @optional(correction)
[[nodiscard]] PLAIT_API Tensor std(const Tensor& input, const Dims& dim = {}, VarianceOptions options = {});

/// The `p`-norm of the elements, for any `p`: 0 counts non-zeros, and an infinity takes the largest or least magnitude.
/// @unbound
[[nodiscard]] PLAIT_API Tensor norm(const Tensor& input, double p = 2, const Dims& dim = {}, Flag keepdim = false,
                                    DTypeOption options = {});
/// Refused, because `norm(x, {0})` looks like a dimension and would be `p`.
void norm(const Tensor& input, std::initializer_list<int> dim, Flag keepdim = false) = delete;
/// `log(sum(exp(input)))` without overflow.
[[nodiscard]] PLAIT_API Tensor logsumexp(const Tensor& input, const Dims& dim = {}, Flag keepdim = false);
/// How many elements along `dim` are not zero, as int64.
[[nodiscard]] PLAIT_API Tensor count_nonzero(const Tensor& input, const Dims& dim = {});
/// The sum of a matrix's diagonal.
[[nodiscard]] PLAIT_API Tensor trace(const Tensor& input);

/// The middle element, or the lower of the two; NaN if there is one.
[[nodiscard]] PLAIT_API Tensor median(const Tensor& input);
/// The median along `dim`, and its place.
[[nodiscard]] PLAIT_API ValuesAndIndices median(const Tensor& input, Dim dim, Flag keepdim = false);

struct QuantileOptions {
  /// `"linear"`, `"lower"`, `"higher"`, `"midpoint"` or `"nearest"`.
  std::string_view interpolation = "linear";
};
/// The value that a share `q` of the elements lie below. `q` is a number in [0, 1], or a vector of them that becomes
/// the first dimension. NaN if there is one.
[[nodiscard]] PLAIT_API Tensor quantile(const Tensor& input, const Operand& q, std::optional<Dim> dim = {},
                                        Flag keepdim = false, QuantileOptions options = {});

}  // namespace plait
