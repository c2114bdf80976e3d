// Sums that skip NaN, statistics that come in pairs, and covariances.

#include <plait/ops/statistics.hpp>

#include "ops/reduction.hpp"

namespace plait {
namespace {

/// Undefined if they are not given.
Tensor observation_weights(const char* what, const std::optional<Operand>& given, In rows, bool are_counts) {
  if (!given) return {};
  const Tensor* w = given->tensor();
  if (w == nullptr || !(are_counts ? is_integer(w->dtype()) : w->is_floating_point()))
    fail<TypeError>("cov: {} must be {} tensor", what, are_counts ? "an integer" : "a floating");
  check_same_device("cov", rows, *w);
  if (w->ndim() > 1 || w->numel() != rows.size(1))
    fail<ShapeError>("cov: {} have shape {}, but there are {} observations", what, w->shape(), rows.size(1));
  check_each("cov", *w, *w >= 0, "a weight must be at least 0");
  return *w;
}

Tensor as_variables(const char* name, In x) {
  check_not_bool(name, x.dtype());
  if (x.ndim() > 2) fail<DimensionError>("{}: needs at most 2 dimensions, not shape {}", name, x.shape());
  return x.ndim() == 2 ? x : x.reshape({1, x.numel()});
}

Tensor covariances(In rows, int64_t correction) {
  const Tensor deviations = rows - rows.mean(1, true);
  return mm(deviations, deviations.t()) /
         std::max(static_cast<double>(rows.size(1)) - static_cast<double>(correction), 0.0);
}

/// `importance` is the factor of `weights` that is not a count, if there is one.
Tensor weighted_covariances(In rows, In weights, In importance, int64_t correction) {
  const Tensor total = weights.sum();
  if (rows.size(1) > 0 && !holds_everywhere(total != 0)) fail<ValueError>("cov: the weights add up to 0");
  const Tensor deviations = rows - (rows * weights).sum(1, true) / total;
  const Tensor freedom =
      importance.defined() ? total - correction * (weights * importance).sum() / total : total - correction;
  return mm(deviations, (deviations * weights).t()) / clamp(freedom, 0);
}

}  // namespace

Tensor nansum(In x, const Dims& dims, Flag keepdim, DTypeOption options) {
  if (!dims.empty()) wrap_dims("nansum", dims, x.ndim());
  return sum(x.is_floating_point() ? where(eq(x, x), x, 0) : x, dims, keepdim, options);
}

Tensor nanmean(In x, const Dims& dims, Flag keepdim, DTypeOption options) {
  const DType dtype = options.dtype.value_or(x.dtype()), working = working_type(dtype);
  check_floating("nanmean", dtype);
  const Tensor counts = Fold("nanmean", x, dims, keepdim).run(Reduce::sum, eq(x, x), int64, int64);
  return (nansum(x, dims, keepdim, {working}) / counts).to(dtype);
}

std::pair<Tensor, Tensor> aminmax(In x, const Dims& dims, Flag keepdim) {
  const Fold fold("aminmax", x, dims, keepdim);
  std::pair extremes(fold.run(Reduce::min, x), fold.run(Reduce::max, x));
  if (is_recorded(x))
    for (const Tensor& y : {extremes.first, extremes.second}) record_among_ties("aminmax", fold, y, x);
  return extremes;
}

std::pair<Tensor, Tensor> var_mean(In x, const Dims& dims, VarianceOptions options) {
  return {var(x, dims, options), mean(x, dims, options.keepdim)};
}

std::pair<Tensor, Tensor> std_mean(In x, const Dims& dims, VarianceOptions options) {
  return {plait::std(x, dims, options), mean(x, dims, options.keepdim)};
}

Tensor dist(In a, In b, double p) {
  if (is_autocasting()) return autocast(kSingleOnGpu, dist, a, b, p);
  check_floating("dist", result_type({a, b}));
  return norm(a - b, p);
}

Tensor renorm(In x, double p, Dim dim, double maxnorm) {
  if (is_autocasting()) return autocast(kSingleOnGpu, renorm, x, p, dim, maxnorm);
  check_floating("renorm", x.dtype());
  if (x.ndim() < 2) fail<DimensionError>("renorm: needs at least 2 dimensions, not shape {}", x.shape());
  if (!(p > 0)) fail<ValueError>("renorm: p must be positive, not {}", p);
  if (!(maxnorm >= 0)) fail<ValueError>("renorm: maxnorm must be at least 0, not {}", maxnorm);
  const Dims others = dims_besides(x.shape(), dim_bit(wrap_dim("renorm", dim, x.ndim())));
  if (x.numel() == 0 || maxnorm == kInfinity) return x.clone();
  // PyTorch's, which leaves a norm just short of the limit.
  constexpr double kMargin = 1e-7;
  const Tensor wide = widened(x), norms = norm(wide, p, others, true);
  return (wide * where(norms > maxnorm, maxnorm / (norms + kMargin), 1)).to(x.dtype());
}

Tensor cov(In x, const CovarianceOptions& options) {
  const Tensor rows = as_variables("cov", x);
  const Tensor counts = observation_weights("fweights", options.fweights, rows, true);
  const Tensor importance = observation_weights("aweights", options.aweights, rows, false);
  const DType dtype = real_type(importance.defined() ? result_type({rows, importance}) : x.dtype());
  const DType working = working_type(dtype);
  Tensor weights = counts.defined() ? counts.to(working) : Tensor();
  if (importance.defined()) weights = weights.defined() ? weights * importance : importance.to(working);
  const Tensor y = weights.defined() ? weighted_covariances(rows.to(working), weights, importance, options.correction)
                                     : covariances(rows.to(working), options.correction);
  return standalone((dtype == working ? y : y.to(dtype)).squeeze());
}

Tensor corrcoef(In x) {
  const DType dtype = real_type(x.dtype()), working = working_type(dtype);
  const Tensor c = covariances(as_variables("corrcoef", x).to(working), 1);
  const Tensor deviations = sqrt(c.diagonal());
  const Tensor y = c.numel() == 1 ? div(c, c) : clamp(c / deviations.unsqueeze(1) / deviations, -1, 1);
  return standalone((dtype == working ? y : y.to(dtype)).squeeze());
}

}  // namespace plait
