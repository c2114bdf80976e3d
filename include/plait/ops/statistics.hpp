#pragma once

// Statistics of samples. The rules of `<plait/ops/basic/reduction.hpp>` hold here too.

#include <initializer_list>
#include <utility>

#include <plait/ops/reduction.hpp>

namespace plait {

/// `sum`, with NaN as 0.
[[nodiscard]] PLAIT_API Tensor nansum(const Tensor& input, const Dims& dim = {}, Flag keepdim = false,
                                      DTypeOption options = {});
/// The `mean` of the elements that are not NaN.
[[nodiscard]] PLAIT_API Tensor nanmean(const Tensor& input, const Dims& dim = {}, Flag keepdim = false,
                                       DTypeOption options = {});
/// The `median` of the elements that are not NaN; NaN if there are none.
[[nodiscard]] PLAIT_API Tensor nanmedian(const Tensor& input);
/// That median along `dim`, and its place.
[[nodiscard]] PLAIT_API ValuesAndIndices nanmedian(const Tensor& input, Dim dim, Flag keepdim = false);
/// The `quantile` of the elements that are not NaN; NaN if there are none.
[[nodiscard]] PLAIT_API Tensor nanquantile(const Tensor& input, const Operand& q, std::optional<Dim> dim = {},
                                           Flag keepdim = false, QuantileOptions options = {});

/// The `k`th least along `dim`, counted from 1, and its place. NaN counts as the largest.
[[nodiscard]] PLAIT_API ValuesAndIndices kthvalue(const Tensor& input, std::int64_t k, Dim dim = -1,
                                                  Flag keepdim = false);
/// The least of the commonest values along `dim`, and its last place. Each NaN is distinct.
[[nodiscard]] PLAIT_API ValuesAndIndices mode(const Tensor& input, Dim dim = -1, Flag keepdim = false);

/// `amin` and `amax`. @unbound
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> aminmax(const Tensor& input, const Dims& dim = {},
                                                          Flag keepdim = false);
/// `var` and `mean`. @unbound
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> var_mean(const Tensor& input, const Dims& dim = {},
                                                           VarianceOptions options = {});
/// `std` and `mean`. @unbound
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> std_mean(const Tensor& input, const Dims& dim = {},
                                                           VarianceOptions options = {});

/// The `p`-norm of `input - other`.
[[nodiscard]] PLAIT_API Tensor dist(const Tensor& input, const Tensor& other, double p = 2.0);
/// Scales down to `maxnorm` each place along `dim` whose `p`-norm exceeds it. @in_place
[[nodiscard]] PLAIT_API Tensor renorm(const Tensor& input, double p, Dim dim, double maxnorm);

struct HashOptions {
  bool keepdim = false;
  /// 0, the only one.
  std::int64_t mode = 0;
};
/// The exclusive or of the elements' bits, as uint64, after widening them to float64 or int64.
[[nodiscard]] PLAIT_API Tensor hash_tensor(const Tensor& input, const Dims& dim = {}, HashOptions options = {});

struct CovarianceOptions {
  /// Taken from the count of observations before dividing by it.
  std::int64_t correction = 1;
  /// An integer vector of how often each observation was made.
  std::optional<Operand> fweights = {};
  /// A floating vector of their relative importance.
  std::optional<Operand> aweights = {};
};
/// The covariance matrix of the rows, whose columns are the observations. One row, or a vector, gives a 0-d tensor.
[[nodiscard]] PLAIT_API Tensor cov(const Tensor& input, const CovarianceOptions& options = {});
/// `cov`, scaled to Pearson's correlations.
[[nodiscard]] PLAIT_API Tensor corrcoef(const Tensor& input);

struct HistogramOptions {
  /// The least and the largest edge of each coordinate in turn, for equal bins; those of the data unless told.
  std::vector<double> range = {};
  /// A tensor of what each point counts for.
  std::optional<Operand> weight = {};
  /// Divides by the total and by the size of each bin.
  bool density = false;
};
/// The counts of the floating `input` in equal bins, or between ascending edges, and those edges. A bin includes its
/// lower edge, and the last both. NaN and elements outside the edges are not counted. @unbound
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> histogram(const Tensor& input, std::int64_t bins = 100,
                                                            const HistogramOptions& options = {});
[[nodiscard]] PLAIT_API std::pair<Tensor, Tensor> histogram(const Tensor& input, const Tensor& bins,
                                                            const HistogramOptions& options = {});
/// `histogram` of points whose coordinates lie along the last dimension, with bins for each. @unbound @no_method
[[nodiscard]] PLAIT_API std::pair<Tensor, std::vector<Tensor>> histogramdd(const Tensor& input, const Shape& bins,
                                                                           const HistogramOptions& options = {});
[[nodiscard]] PLAIT_API std::pair<Tensor, std::vector<Tensor>> histogramdd(const Tensor& input,
                                                                           std::initializer_list<std::int64_t> bins,
                                                                           const HistogramOptions& options = {});
[[nodiscard]] PLAIT_API std::pair<Tensor, std::vector<Tensor>> histogramdd(const Tensor& input,
                                                                           const std::vector<Tensor>& bins,
                                                                           const HistogramOptions& options = {});

}  // namespace plait
