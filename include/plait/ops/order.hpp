#pragma once

// The rules of `<plait/ops/basic/order.hpp>` hold here too.

#include <plait/ops/basic/order.hpp>

namespace plait {

/// Each place along `dim` less the one before it, `n` times over; for bools, whether they differ. Unless `n` is 0,
/// `prepend` and `append` are first joined to `input`; a number fills one place.
[[nodiscard]] PLAIT_API Tensor diff(const Tensor& input, std::int64_t n = 1, Dim dim = -1,
                                    const std::optional<Operand>& prepend = {},
                                    const std::optional<Operand>& append = {});

/// The values of `sort` along the first dimension.
[[nodiscard]] PLAIT_API Tensor msort(const Tensor& input);

/// The largest so far along `dim`, and its place. NaN wins, and so does the last of ties.
[[nodiscard]] PLAIT_API ValuesAndIndices cummax(const Tensor& input, Dim dim);
/// The least so far along `dim`, chosen as by `cummax`.
[[nodiscard]] PLAIT_API ValuesAndIndices cummin(const Tensor& input, Dim dim);
/// `log(cumsum(exp(input), dim))` without overflow or underflow.
[[nodiscard]] PLAIT_API Tensor logcumsumexp(const Tensor& input, Dim dim);
/// `cumsum` in place, in the dtype of `input`.
PLAIT_API const Tensor& cumsum_(const Tensor& input, Dim dim, DTypeOption options = {});
/// `cumprod` in place, in the dtype of `input`.
PLAIT_API const Tensor& cumprod_(const Tensor& input, Dim dim, DTypeOption options = {});

struct TrapezoidOptions {
  /// The distance between samples.
  double dx = 1.0;
  std::int64_t dim = -1;
};
/// The integral along `dim` of the samples `y`, by the trapezoid rule. @alias(trapz)
[[nodiscard]] PLAIT_API Tensor trapezoid(const Tensor& y, TrapezoidOptions options = {});
/// For samples at the coordinates `x`: a vector, or a tensor that broadcasts with `y`. @alias(trapz)
[[nodiscard]] PLAIT_API Tensor trapezoid(const Tensor& y, const Tensor& x, Dim dim = -1);
/// `trapezoid` up to each sample after the first.
[[nodiscard]] PLAIT_API Tensor cumulative_trapezoid(const Tensor& y, TrapezoidOptions options = {});
[[nodiscard]] PLAIT_API Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, Dim dim = -1);

struct GradientOptions {
  /// For each of `dim`, or one for all: the distance between samples, or a vector of their coordinates. 1 unless told.
  std::vector<Operand> spacing = {};
  /// All unless told.
  Dims dim = {};
  /// 1 or 2: the order of the one-sided differences at the ends.
  std::int64_t edge_order = 1;
};
/// The slopes of the samples `input` along each dimension, by central differences. @unbound @no_method
[[nodiscard]] PLAIT_API std::vector<Tensor> gradient(const Tensor& input, const GradientOptions& options = {});

}  // namespace plait
