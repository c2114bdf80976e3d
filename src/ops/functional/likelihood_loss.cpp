// Negative log-likelihoods that are composed of other operations.

#include <cmath>
#include <numbers>

#include <plait/nn/loss.hpp>

#include "ops/functional/loss_reduction.hpp"

namespace plait::nn::functional {
namespace {

/// `var`, with the rank of `input`.
Tensor aligned_variances(In input, In var) {
  const Shape& shape = input.shape();
  if (var.ndim() == 0 || var.shape() == shape) return var;
  if (!shape.empty() && var.shape() == Shape(shape.begin(), shape.end() - 1)) return var.unsqueeze(-1);
  if (var.ndim() == input.ndim() && broadcasts_to(var.shape(), shape)) return var;
  fail<ShapeError>("gaussian_nll_loss: a var of shape {} does not suit an input of shape {}", var.shape(), shape);
}

/// Stirling's estimate of `log(count!)` above 1, and else 0.
Tensor log_factorial_estimate(In count) {
  const Tensor is_large = count > 1;
  const Tensor n = where(is_large, count, 1);
  return where(is_large, n * log(n) - n + 0.5 * log(2 * std::numbers::pi * n), 0);
}

}  // namespace

Tensor poisson_nll_loss(In input, In target, const PoissonNllLossOptions& options) {
  if (is_autocasting()) return autocast(kSingle, poisson_nll_loss, input, target, options);
  const LossReduction reduce("poisson_nll_loss", options.reduction);
  broadcast_shapes("poisson_nll_loss", input.shape(), target.shape());
  const DType dtype = real_type(result_type({input, target}));
  const Tensor x = input.to(working_type(dtype)), count = target.to(x.dtype());
  const Tensor losses = options.log_input ? exp(x) - count * x : x - count * log(x + options.eps);
  return reduce(options.full ? losses + log_factorial_estimate(count) : losses, dtype);
}

Tensor gaussian_nll_loss(In input, In target, const Operand& var, const GaussianNllLossOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, gaussian_nll_loss, input, target, var, options);
  constexpr const char* kOperation = "gaussian_nll_loss";
  const LossReduction reduce(kOperation, options.reduction);
  broadcast_shapes(kOperation, input.shape(), target.shape());
  const DType dtype = real_type(result_type({input, target, var}));
  const DType working = working_type(dtype);
  const Tensor given = aligned_variances(input, to_tensor(var, working, Device())).to(working);
  check_each(kOperation, given, ~(given < 0), "var must not be negative");
  // A variance that is raised to eps keeps its gradient.
  const Tensor variance = unrecorded([&] { return clamp(given, options.eps); });
  record_elementwise(kOperation, variance, wrt(given, pass_through));
  const Tensor losses = 0.5 * (log(variance) + square(input.to(working) - target.to(working)) / variance);
  return reduce(options.full ? losses + 0.5 * std::log(2 * std::numbers::pi) : losses, dtype);
}

Tensor multilabel_soft_margin_loss(In input, In target, const WeightedLossOptions& options) {
  constexpr const char* kOperation = "multilabel_soft_margin_loss";
  const NoAutocast no_autocast;
  const LossReduction reduce(kOperation, options.reduction);
  check_floating(kOperation, input.dtype());
  if (input.ndim() == 0) fail<DimensionError>("{}: the input needs a dimension of classes", kOperation);
  const Tensor& weight = options.weight;
  const DType dtype = weight.defined() ? result_type({input, target, weight}) : result_type({input, target});
  const Shape shape = broadcast_shapes(kOperation, input.shape(), target.shape());
  const auto spread = [&](In x) { return x.to(working_type(dtype)).expand(shape); };
  Tensor losses = binary_cross_entropy_with_logits(spread(input), spread(target), {.reduction = "none"});
  if (weight.defined()) {
    broadcast_shapes(kOperation, shape, weight.shape());
    losses = share_of(losses, weight.to(losses.dtype()));
  }
  return reduce(losses.sum(input.ndim() - 1) / input.size(-1), dtype);
}

}  // namespace plait::nn::functional
