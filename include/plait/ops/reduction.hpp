#pragma once

// A reduction given no dimensions takes them all. `keepdim` leaves each reduced dimension in place with size 1.
// Half-precision sums are kept in float32.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

/// The sum along `dims`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor sum(const Tensor& x, const Dims& dims = {}, Flag keepdim = false, DTypeOption = {});
/// The product along `dims`. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor prod(const Tensor& x, const Dims& dims = {}, Flag keepdim = false, DTypeOption = {});
/// The mean along `dims`. Needs a floating dtype. The mean of nothing is NaN.
[[nodiscard]] PLAIT_API Tensor mean(const Tensor& x, const Dims& dims = {}, Flag keepdim = false, DTypeOption = {});

struct VarianceOptions {
  /// Taken from the count before dividing by it.
  Number correction = 1;
  bool keepdim = false;
};
/// The variance along `dims`. Needs a floating dtype.
[[nodiscard]] PLAIT_API Tensor var(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});
/// The square root of `var`. Outside namespace plait, write `plait::std(x)` or `x.std()`.
[[nodiscard]] PLAIT_API Tensor std(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});

/// The largest or least values along `dims`, without the indices that PyTorch's `max(dim)` adds. NaN wins, and an empty
/// dimension is a ShapeError. Ties share the gradient evenly, but along one dimension `max` and `min` give it to the
/// first, as PyTorch's do.
[[nodiscard]] PLAIT_API Tensor max(const Tensor& x, const Dims& dims = {}, Flag keepdim = false);
[[nodiscard]] PLAIT_API Tensor min(const Tensor& x, const Dims& dims = {}, Flag keepdim = false);
[[nodiscard]] PLAIT_API Tensor amax(const Tensor& x, const Dims& dims = {}, Flag keepdim = false);
[[nodiscard]] PLAIT_API Tensor amin(const Tensor& x, const Dims& dims = {}, Flag keepdim = false);
/// `maximum(a, b)`.
[[nodiscard]] PLAIT_API Tensor max(const Tensor& a, const Tensor& b);
/// `minimum(a, b)`.
[[nodiscard]] PLAIT_API Tensor min(const Tensor& a, const Tensor& b);

/// The place of the largest or least value: of the first NaN, else of the first of ties. With no `dim`, it is a place
/// in the flattened tensor.
[[nodiscard]] PLAIT_API Tensor argmax(const Tensor& x, std::optional<Dim> dim = {}, Flag keepdim = false);
[[nodiscard]] PLAIT_API Tensor argmin(const Tensor& x, std::optional<Dim> dim = {}, Flag keepdim = false);
/// `max` with `argmax`, and `min` with `argmin`.
[[nodiscard]] PLAIT_API ValuesAndIndices max_with_indices(const Tensor& x, Dim dim, Flag keepdim = false);
[[nodiscard]] PLAIT_API ValuesAndIndices min_with_indices(const Tensor& x, Dim dim, Flag keepdim = false);

/// The `p`-norm of the elements, for any `p`: 0 counts non-zeros, and an infinity takes the largest or least magnitude.
[[nodiscard]] PLAIT_API Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {}, Flag keepdim = false,
                                    DTypeOption = {});
/// Refused, because `norm(x, {0})` looks like a dimension and would be `p`.
void norm(const Tensor& x, std::initializer_list<int> dims, Flag keepdim = false) = delete;
/// `log(sum(exp(x)))` without overflow.
[[nodiscard]] PLAIT_API Tensor logsumexp(const Tensor& x, const Dims& dims = {}, Flag keepdim = false);
/// How many elements along `dims` are not zero, as int64.
[[nodiscard]] PLAIT_API Tensor count_nonzero(const Tensor& x, const Dims& dims = {});
/// The sum of a matrix's diagonal.
[[nodiscard]] PLAIT_API Tensor trace(const Tensor& x);

/// The middle element, or the lower of the two; NaN if there is one.
[[nodiscard]] PLAIT_API Tensor median(const Tensor& x);
/// The median along `dim`, and its place.
[[nodiscard]] PLAIT_API ValuesAndIndices median(const Tensor& x, Dim dim, Flag keepdim = false);

struct QuantileOptions {
  /// `"linear"`, `"lower"`, `"higher"`, `"midpoint"` or `"nearest"`.
  std::string_view interpolation = "linear";
};
/// The value that a share `q` of the elements lie below. `q` is a number in [0, 1], or a vector of them that becomes
/// the first dimension. NaN if there is one.
[[nodiscard]] PLAIT_API Tensor quantile(const Tensor& x, const Operand& q, std::optional<Dim> dim = {},
                                        Flag keepdim = false, QuantileOptions options = {});

/// `exp(x)`, scaled to add up to 1 along `dim`. Needs a floating dtype. A row that is all minus infinity gives NaN.
[[nodiscard]] PLAIT_API Tensor softmax(const Tensor& x, Dim dim = -1, DTypeOption = {});
/// `log(softmax(x))`, without its underflow.
[[nodiscard]] PLAIT_API Tensor log_softmax(const Tensor& x, Dim dim = -1, DTypeOption = {});

}  // namespace plait
