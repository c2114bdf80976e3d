#include "primitives/layers/softmax.hpp"

#include <plait/ops/reduction.hpp>

#include "ops/reduction.hpp"

namespace plait {
namespace {

Tensor checked_softmax(In x, Dim dim, const DTypeOption& options, SoftmaxKind kind) {
  const Tensor scores = x.to(options.dtype.value_or(x.dtype()));
  check_floating(kind.name(), scores.dtype());
  return softmax_along(scores, dim, kind);
}

}  // namespace

Tensor softmax(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, softmax, x, dim, options);
  return checked_softmax(x, dim, options, {});
}

Tensor log_softmax(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, log_softmax, x, dim, options);
  return checked_softmax(x, dim, options, {.is_log = true});
}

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
  const auto tangent = [&](In t) { return sum(t * exp(wide(x) - fold.kept(y)), dims, keepdim); };
  record("logsumexp", y, tangents(tangent), wrt(x, rule, x, y));
  return y.to(dtype);
}

}  // namespace plait
