#include "fusion/normalize.hpp"
#include "ops/reduction.hpp"

namespace plait {
namespace {

/// The input of a softmax, checked and converted.
Tensor scores(const char* name, In x, Dim dim, const DTypeOption& options) {
  wrap_dim(name, dim, x.ndim());
  Tensor converted = x.to(options.dtype.value_or(x.dtype()));
  check_floating(name, converted.dtype());
  return converted;
}

/// `x` less its peak along `dim`, so that `exp` cannot overflow.
Tensor below_peak(In x, int64_t dim) { return x.numel() == 0 ? widened(x) : widened(x) - widened(x.amax(dim, true)); }

bool takes_softmax_kernel(In x, int64_t dim) {
  return (dim == -1 || dim == x.ndim() - 1) && fusion::suits_softmax_kernel(array_of(x));
}

/// The kernel's gradient has no history, so a second derivative takes the composition.
bool takes_softmax_kernel(In g, In y, int64_t dim) { return !is_recorded(g, y) && takes_softmax_kernel(y, dim); }

}  // namespace

Tensor softmax(In x, Dim dim, DTypeOption options) {
  const Tensor input = scores("softmax", x, dim, options);
  const int64_t d = dim;
  Tensor y = unrecorded([&] {
    if (takes_softmax_kernel(input, d)) return wrap(fusion::softmax(array_of(input), false)).to(input.dtype());
    Tensor weights = exp(below_peak(input, d));
    if (!input.device().is_cpu()) return (weights / weights.sum(d, true)).to(input.dtype()).contiguous();
    // Here an exponential costs more than storing it, so it is computed once and divided where it lies.
    eval(weights);
    return weights.div_(weights.sum(d, true)).to(input.dtype()).contiguous();
  });
  const auto rule = [d](In g, In y) {
    if (takes_softmax_kernel(g, y, d)) return wrap(fusion::softmax_gradient(array_of(y), array_of(g), false));
    return widened(y) * (widened(g) - sum(widened(g) * y, d, true));
  };
  record("softmax", y, wrt(input, rule, y));
  return y;
}

Tensor log_softmax(In x, Dim dim, DTypeOption options) {
  const Tensor input = scores("log_softmax", x, dim, options);
  const int64_t d = dim;
  Tensor y = unrecorded([&] {
    if (takes_softmax_kernel(input, d)) return wrap(fusion::softmax(array_of(input), true)).to(input.dtype());
    const Tensor shifted = below_peak(input, d);
    return (shifted - log(exp(shifted).sum(d, true))).to(input.dtype()).contiguous();
  });
  const auto rule = [d](In g, In y) {
    if (takes_softmax_kernel(g, y, d)) return wrap(fusion::softmax_gradient(array_of(y), array_of(g), true));
    return g - exp(widened(y)) * widened(g).sum(d, true);
  };
  record("log_softmax", y, wrt(input, rule, y));
  return y;
}

Tensor logsumexp(In x, const Dims& dims, Flag keepdim) {
  const Fold fold("logsumexp", x, dims, keepdim);
  const DType dtype = real_type(x.dtype());
  const Tensor wide = x.to(working_type(dtype));
  const Tensor y = unrecorded([&] {
    if (wide.numel() == 0) return wide.new_full(fold.result_shape(), -kInfinity);
    // An infinite peak is not subtracted, because that would give NaN.
    const Tensor peak = fold.run(Reduce::max, wide);
    const Tensor shift = where(isfinite(peak), peak, 0);
    return shift + log(fold.run(Reduce::sum, exp(wide - fold.kept(shift))));
  });
  const auto rule = [fold](In g, In x, In y) { return fold.kept(g) * exp(x - fold.kept(y)); };
  record("logsumexp", y, wrt(wide, rule, wide, y));
  return y.to(dtype);
}

}  // namespace plait
