#include "ops/softmax.hpp"

#include "ops/reduction.hpp"
#include "primitives/kernels/softmax.hpp"
#include "primitives/slabs.hpp"

namespace plait {
namespace {

/// The input of a softmax, checked and converted.
Tensor scores(const char* name, In x, Dim dim, const DTypeOption& options) {
  wrap_dim(name, dim, x.ndim());
  Tensor converted = x.to(options.dtype.value_or(x.dtype()));
  check_floating(name, converted.dtype());
  return converted;
}

/// What the compositions share. Each use builds its steps anew, because a pending value that two passes share would be
/// stored.
class SoftmaxRows {
 public:
  SoftmaxRows(In x, int64_t dim, bool allows_empty) : x_(x), dim_(dim), allows_empty_(allows_empty) {
    peak_ = x.numel() == 0 ? x : widened(x.amax(dim, true));
    if (allows_empty) peak_ = clamp(peak_, finfo(peak_.dtype()).min);
  }

  /// So that `exp` cannot overflow.
  Tensor below_peak() const { return widened(x_) - peak_; }
  /// The peak of a row that is not empty has a weight of 1.
  Tensor total(In weights) const { return allows_empty_ ? clamp(weights.sum(dim_, true), 1) : weights.sum(dim_, true); }

 private:
  const Tensor& x_;
  int64_t dim_;
  bool allows_empty_;
  Tensor peak_;
};

/// The composition has `numbers` for each row, which matter if the rows are short.
template <class F>
Tensor by_rows(In x, int64_t dim, int numbers, const F& piece) {
  const std::size_t d = wrap_dim("softmax", dim, x.ndim());
  const double bytes = x.numel() <= 1 ? 0 : working_bytes(x, numbers) / static_cast<double>(x.size(dim));
  return assemble({x.shape(), dims_besides(x.shape(), dim_bit(d)), bytes, x.device()},
                  {x.shape(), x.dtype(), x.device()}, piece);
}

Tensor composed_softmax(In x, int64_t dim, bool is_log, bool allows_empty) {
  const SoftmaxRows rows(x, dim, allows_empty);
  if (is_log) return rows.below_peak() - log(rows.total(exp(rows.below_peak())));
  if (!x.device().is_cpu() || is_half(x.dtype())) return exp(rows.below_peak()) / rows.total(exp(rows.below_peak()));
  // Here an exponential costs more than storing it, so it is computed once and divided where it lies.
  const Tensor weights = exp(rows.below_peak()).contiguous();
  eval(weights);
  return weights.div_(rows.total(weights));
}

Tensor softmax_gradient(In g, In y, int64_t dim, bool is_log) {
  const auto composed = [&](In g, In y) {
    return is_log ? g - exp(widened(y)) * widened(g).sum(dim, true)
                  : widened(y) * (widened(g) - sum(widened(g) * y, dim, true));
  };
  // Only the composition has a history, for a second derivative.
  if (is_recorded(g, y)) return composed(g, y);
  if (!is_costly_to_copy(g)) {
    if (auto found = kernels::softmax_gradient(array_of(y), array_of(g), dim, is_log)) return wrap(std::move(*found));
  }
  return by_rows(y, dim, 1, [&](const Slab& slab) { return composed(slab.of(g), slab.of(y)); });
}

Tensor softmax_of_rows(In x, int64_t dim, bool is_log, bool allows_empty) {
  std::optional<Array> found = kernels::softmax(array_of(x), dim, is_log, allows_empty);
  Tensor y = found ? wrap(std::move(*found)) : by_rows(x, dim, 2, [&](const Slab& slab) {
    return composed_softmax(slab.of(x), dim, is_log, allows_empty);
  });
  const auto rule = [dim, is_log](In g, In y) { return softmax_gradient(g, y, dim, is_log); };
  record(is_log ? "log_softmax" : "softmax", y, wrt(x, rule, y));
  return y;
}

}  // namespace

Tensor softmax(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, softmax, x, dim, options);
  return softmax_of_rows(scores("softmax", x, dim, options), dim, false, false);
}

Tensor log_softmax(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, log_softmax, x, dim, options);
  return softmax_of_rows(scores("log_softmax", x, dim, options), dim, true, false);
}

Tensor weights_of_allowed(In x, int64_t dim) { return softmax_of_rows(x, dim, false, true); }
Tensor log_weights_of_allowed(In x, int64_t dim) { return softmax_of_rows(x, dim, true, true); }

Tensor logsumexp(In x, const Dims& dims, Flag keepdim) {
  if (is_autocasting()) return autocast(kSingleOnGpu, logsumexp, x, dims, keepdim);
  const Fold fold("logsumexp", x, dims, keepdim);
  const DType dtype = real_type(x.dtype());
  // Built anew for each use, because a pending value that two passes share would be stored.
  const auto wide = [working = working_type(dtype)](In x) { return x.to(working); };
  const Tensor y = unrecorded([&] {
    if (x.numel() == 0) return wide(x).new_full(fold.result_shape(), -kInfinity);
    // An infinite peak is not subtracted, because that would give NaN.
    const Tensor peak = fold.run(Reduce::max, wide(x));
    const Tensor shift = where(isfinite(peak), peak, 0);
    return shift + log(fold.run(Reduce::sum, exp(wide(x) - fold.kept(shift))));
  });
  const auto rule = [fold, wide](In g, In x, In y) { return fold.kept(g) * exp(wide(x) - fold.kept(y)); };
  record("logsumexp", y, wrt(x, rule, x, y));
  return y.to(dtype);
}

}  // namespace plait
