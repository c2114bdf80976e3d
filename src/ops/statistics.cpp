// Spreads and norms.

#include <cmath>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/reduction.hpp>

#include "ops/reduction.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// The variance, and then `finish` of that in the working type.
Tensor spread(const char* name, In x, const Dims& dims, const VarianceOptions& options, Tensor (*finish)(In)) {
  check_floating(name, x.dtype());
  const Fold fold(name, x, dims, options.keepdim);
  // The deviations sum to zero, so no first derivative passes through the mean; second derivatives do.
  const auto deviations = [dims](In x) {
    const Tensor wide = widened(x);
    return wide - wide.mean(dims, true);
  };
  const double freedom = std::max(static_cast<double>(fold.count()) - options.correction, 0.0);
  const auto variance = [&](In x, bool keepdim) { return square(deviations(x)).sum(dims, keepdim) / freedom; };
  const auto finished = [&](In variance) { return finish(variance).to(x.dtype()); };
  if (!is_recorded(x)) return fold.by_slabs([&](In x, bool keepdim) { return finished(variance(x, keepdim)); }, x);
  const Tensor y = unrecorded([&] { return fold.by_slabs(variance, x); });
  const auto rule = [=](In g, In x) {
    const auto gradient = [&](In g, In x) { return (g * (2 / freedom) * deviations(x)).to(x.dtype()); };
    return by_slabs(fold.slabs(x.device()), gradient, fold.kept(g), x);
  };
  const auto tangent = [&](In t) { return (deviations(x) * t).sum(dims, options.keepdim) * (2 / freedom); };
  record(name, y, tangents(tangent), wrt(x, rule, x));
  return finished(y);
}

/// `p`-norm for a finite `p` other than 0, in the working type.
Tensor power_norm(const Fold& fold, In x, double p) {
  Tensor y = unrecorded([&] {
    return finish_totals(fold.run(Reduce::sum, p == 2 ? square(x) : pow(abs(x), p)),
                         [p](In sums) { return pow(sums, 1 / p); });
  });
  // As in PyTorch, the slope at zero is zero. The stand-ins keep 0 / 0 out of second derivatives too.
  const auto rule = [fold, p](In g, In x, In y) {
    const Tensor is_zero = fold.kept(y) == 0;
    const Tensor ratio = x / where(is_zero, 1, fold.kept(y));
    const Tensor scale = where(is_zero, 0, fold.kept(g));
    return scale * (p == 2 ? ratio : sign(x) * pow(where(x == 0, 1, abs(ratio)), p - 1));
  };
  const auto tangent = [&](In t) { return fold.sum_kept(rule(ones_like(y), x, y) * t).view(y.shape()); };
  record("norm", y, tangents(tangent), wrt(x, rule, x, y));
  return y;
}

}  // namespace

Tensor var(In x, const Dims& dims, VarianceOptions options) { return spread("var", x, dims, options, pass_through); }

Tensor std(In x, const Dims& dims, VarianceOptions options) {
  return spread("std", x, dims, options, [](In squared) {
    // As in PyTorch, constant data has a gradient of zero instead of NaN.
    const Tensor is_constant = squared == 0;
    return where(is_constant, 0, sqrt(where(is_constant, 1, squared)));
  });
}

Tensor norm(In x, double p, const Dims& dims, Flag keepdim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, norm, x, p, dims, keepdim, options);
  const DType dtype = options.dtype.value_or(x.dtype());
  check_floating("norm", x.dtype());
  check_floating("norm", dtype);
  if (std::isnan(p)) fail<ValueError>("norm: p is NaN");
  const Fold fold("norm", x, dims, keepdim);
  const Tensor wide = widened(x.to(dtype));
  if (p == 0) return sum(where(isnan(wide), 1, sign(abs(wide))), dims, keepdim).to(dtype);
  if (fold.count() == 0 && (p < 0 || std::isinf(p)))
    fail<ShapeError>("norm: a p of {} needs elements, but shape {} has none", p, x.shape());
  if (std::isfinite(p)) return power_norm(fold, wide, p).to(dtype);
  return (p > 0 ? amax(abs(wide), dims, keepdim) : amin(abs(wide), dims, keepdim)).to(dtype);
}

}  // namespace plait
