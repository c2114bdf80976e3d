#include <plait/nn/activation.hpp>
#include <plait/ops/random.hpp>

#include "primitives/common.hpp"

namespace plait::nn::functional {

Tensor softmin(In x, std::optional<Dim> dim, DTypeOption options) {
  const Dim along = dim ? *dim : detail::implied_softmax_dim("softmin", x);
  check_floating("softmin", options.dtype.value_or(x.dtype()));
  // Unsigned integers would wrap.
  return plait::softmax(-(x.is_floating_point() ? x : x.to(*options.dtype)), along, options);
}

Tensor gumbel_softmax(In logits, const GumbelSoftmaxOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, gumbel_softmax, logits, options);
  check_floating("gumbel_softmax", logits.dtype());
  const std::size_t dim = wrap_dim("gumbel_softmax", options.dim, logits.ndim());
  const DType working = working_type(logits.dtype());
  // A draw of 0 would rule its class out.
  const Tensor draws = maximum(rand(logits.shape(), {working, logits.device()}), finfo(working).tiny);
  const Tensor soft = plait::softmax((logits.to(working) - log(-log(draws))) / options.tau, options.dim);
  if (!options.hard || logits.ndim() == 0 || logits.numel() == 0) return soft.to(logits.dtype());
  const Tensor is_drawn = coordinates(soft.shape(), dim, soft.device()) == soft.argmax(options.dim, true);
  return (is_drawn + (soft - soft.detach())).to(logits.dtype());
}

}  // namespace plait::nn::functional
