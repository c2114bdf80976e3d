// The losses that compare each element with its own target. They work in float32 or wider.

#include <cmath>

#include "nn/loss_reduction.hpp"

namespace plait::nn::functional {
namespace {

void check_comparable(const char* name, In input, In target) {
  if (target.ndim() > 0) check_same_device(name, input, target);
  broadcast_shapes(name, input.shape(), target.shape());
}

/// The reduced `penalty(input - target)`.
template <class Penalty>
Tensor distance_loss(const char* name, In input, In target, const DistanceLossOptions& options,
                     const Penalty& penalty) {
  const LossReduction reduce(name, options.reduction);
  check_comparable(name, input, target);
  DType dtype = promote_types(input.dtype(), target.dtype());
  if (options.weight.defined()) {
    check_same_device(name, input, options.weight);
    if (options.weight.shape() != input.shape())
      fail<ShapeError>("{}: the weight must have the input's shape {}, not {}", name, input.shape(),
                       options.weight.shape());
    dtype = promote_types(dtype, options.weight.dtype());
  }
  check_floating(name, dtype);
  const DType working = working_type(dtype);
  const Tensor losses = penalty(input.to(working) - target.to(working));
  if (!options.weight.defined()) return reduce(losses, dtype);
  const Tensor weight = options.weight.to(working);
  return reduce(losses * weight, dtype, weight);
}

Tensor smoothed_magnitude(In gap, double beta) {
  Tensor y = unrecorded([&] {
    const Tensor size = abs(gap);
    return where(size < beta, size * 0.5 * size / beta, size - 0.5 * beta);
  });
  const auto rule = [beta](In g, In gap) { return g * where(abs(gap) >= beta, sign(gap), gap / beta); };
  record("smooth_l1_loss", y, wrt(gap, rule, gap));
  return y;
}

/// `-pos_weight * target * logsigmoid(x) - (1 - target) * logsigmoid(-x)`, with one logarithm.
Tensor binary_losses(const char* name, In x, In target, const Operand& pos_weight) {
  Tensor y = unrecorded([&] {
    const Tensor negative = 1 - target;
    const Tensor both = negative + mul(target, pos_weight);
    // The large terms meet first, so that a confident, right answer keeps its small loss.
    return (negative * x - both * minimum(x, 0)) + both * log1p(exp(-abs(x)));
  });
  const auto for_logits = [](In g, In x, In target, In pos_weight) {
    return g * ((1 - target) * sigmoid(x) - target * pos_weight * sigmoid(-x));
  };
  const auto for_target = [](In g, In x, In pos_weight) { return g * (logsigmoid(-x) - pos_weight * logsigmoid(x)); };
  const auto for_pos_weight = [](In g, In x, In target) { return g * -target * logsigmoid(x); };
  record(name, y, wrt(x, for_logits, x, target, pos_weight), wrt(target, for_target, x, pos_weight),
         wrt(pos_weight, for_pos_weight, x, target));
  return y;
}

}  // namespace

Tensor mse_loss(In input, In target, const DistanceLossOptions& options) {
  return distance_loss("mse_loss", input, target, options, [](In gap) { return square(gap); });
}

Tensor l1_loss(In input, In target, const DistanceLossOptions& options) {
  return distance_loss("l1_loss", input, target, options, [](In gap) { return abs(gap); });
}

Tensor smooth_l1_loss(In input, In target, const SmoothL1LossOptions& options) {
  const double beta = options.beta;
  if (!(beta >= 0)) fail<ValueError>("smooth_l1_loss: beta must not be negative, but is {}", beta);
  return distance_loss("smooth_l1_loss", input, target, {options.reduction},
                       [beta](In gap) { return beta == 0 ? abs(gap) : smoothed_magnitude(gap, beta); });
}

Tensor kl_div(In log_probabilities, In target, const KlDivOptions& options) {
  const bool is_per_sample = options.reduction == "batchmean";
  const LossReduction reduce("kl_div", is_per_sample ? "sum" : options.reduction);
  check_floating("kl_div", log_probabilities.dtype());
  check_floating("kl_div", target.dtype());
  check_comparable("kl_div", log_probabilities, target);
  const DType dtype = result_type({log_probabilities, target});
  const DType working = working_type(dtype);
  const Tensor x = log_probabilities.to(working);
  const Tensor t = target.to(working);
  const Tensor losses = options.log_target ? exp(t) * (t - x) : where(t == 0, 0, t * log(t)) - t * x;
  return is_per_sample && x.ndim() > 0 ? (reduce(losses, working) / x.size(0)).to(dtype) : reduce(losses, dtype);
}

Tensor binary_cross_entropy_with_logits(In logits, In target, const BinaryCrossEntropyOptions& options) {
  constexpr const char* kOperation = "binary_cross_entropy_with_logits";
  const LossReduction reduce(kOperation, options.reduction);
  check_floating(kOperation, logits.dtype());
  check_floating(kOperation, target.dtype());
  check_same_device(kOperation, logits, target);
  if (target.shape() != logits.shape())
    fail<ShapeError>("{}: the target must have the input's shape {}, not {}", kOperation, logits.shape(),
                     target.shape());
  const DType working = working_type(promote_types(logits.dtype(), target.dtype()));
  const auto factor = [&](const char* what, In given) {
    if (!given.defined()) return given;
    if (given.ndim() > 0) check_same_device(kOperation, logits, given);
    if (!broadcasts_to(given.shape(), logits.shape()))
      fail<ShapeError>("{}: a {} of shape {} does not broadcast to the input's {}", kOperation, what, given.shape(),
                       logits.shape());
    return given.to(working);
  };
  const Tensor weight = factor("weight", options.weight);
  const Tensor pos_weight = factor("pos_weight", options.pos_weight);
  const Tensor losses =
      binary_losses(kOperation, logits.to(working), target.to(working), pos_weight.defined() ? Operand(pos_weight) : 1);
  return reduce(weight.defined() ? losses * weight : losses, target.dtype());
}

}  // namespace plait::nn::functional
