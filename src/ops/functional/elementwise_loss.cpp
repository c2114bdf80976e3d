// The losses that compare each element with its own target. They work in float32 or wider.

#include <algorithm>

#include <plait/nn/activation.hpp>
#include <plait/nn/loss.hpp>

#include "ops/functional/loss_reduction.hpp"
#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

void check_comparable(const char* name, In input, In target) {
  if (target.ndim() > 0) check_same_device(name, input, target);
  broadcast_shapes(name, input.shape(), target.shape());
}

/// `terms(inputs)`, in `dtype` if it is not to be reduced. The first two inputs broadcast to its shape.
template <class Terms>
Tensor loss_terms(const char* name, const LossReduction& reduce, DType dtype, std::span<const Tensor> inputs,
                  const Terms& terms) {
  const Tensor& x = inputs[0];
  // Steps that two gradients share would be stored whole.
  const bool shares_steps = std::ranges::count_if(inputs, [](In input) { return is_recorded(input); }) > 1;
  if (!shares_steps || working_bytes(x, 2) <= Slabs::kMostWhole) return terms(inputs);
  const Shape shape = broadcast_shapes(name, x.shape(), inputs[1].shape());
  const double bytes = 4 * static_cast<double>(numel(shape)) * static_cast<double>(element_size(working_type(dtype)));
  const auto formula = [terms, dtype, keeps_terms = reduce.keeps_terms()](std::span<const Tensor> parts) {
    return keeps_terms ? terms(parts).to(dtype) : terms(parts);
  };
  return derived_in_slabs(name, shape, 0, bytes, inputs, formula);
}

/// What a mean of weighted losses divides by.
enum class MeanOver : std::uint8_t { weights, count };

/// The reduced `penalty(input - target)`.
template <class Penalty>
Tensor distance_loss(const char* name, In input, In target, const DistanceLossOptions& options, const Penalty& penalty,
                     MeanOver divisor = MeanOver::weights) {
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
  const auto terms = [working, penalty](std::span<const Tensor> x) {
    const Tensor losses = penalty(x[0].to(working) - x[1].to(working));
    return x[2].defined() ? losses * x[2].to(working) : losses;
  };
  const Tensor& weight = options.weight;
  return reduce(loss_terms(name, reduce, dtype, std::array{input, target, weight}, terms), dtype,
                weight.defined() && divisor == MeanOver::weights ? weight.to(working) : Tensor());
}

Tensor smoothed_magnitude(In gap, double beta) {
  Tensor y = unrecorded([&] {
    const Tensor size = abs(gap);
    return where(size < beta, size * 0.5 * size / beta, size - 0.5 * beta);
  });
  const auto rule = [beta](In g, In gap) { return g * where(abs(gap) >= beta, sign(gap), gap / beta); };
  record_elementwise("smooth_l1_loss", y, wrt(gap, rule, gap));
  return y;
}

Tensor huber_penalty(In gap, double delta) {
  Tensor y = unrecorded([&] {
    const Tensor size = abs(gap);
    return where(size < delta, size * 0.5 * size, delta * (size - 0.5 * delta));
  });
  const auto rule = [delta](In g, In gap) { return g * clamp(gap, -delta, delta); };
  record_elementwise("huber_loss", y, wrt(gap, rule, gap));
  return y;
}

void check_binary_operands(const char* name, In input, In target) {
  check_floating(name, input.dtype());
  check_floating(name, target.dtype());
  check_same_device(name, input, target);
  if (target.shape() != input.shape())
    fail<ShapeError>("{}: the target must have the input's shape {}, not {}", name, input.shape(), target.shape());
}

void check_binary_weights(const char* name, In input, const char* what, In given) {
  if (!given.defined()) return;
  if (given.ndim() > 0) check_same_device(name, input, given);
  if (!broadcasts_to(given.shape(), input.shape()))
    fail<ShapeError>("{}: a {} of shape {} does not broadcast to the input's {}", name, what, given.shape(),
                     input.shape());
}

/// The terms of `binary_cross_entropy`. PyTorch's bounds keep them, and the gradient of `chance`, finite at 0 and 1.
Tensor surprises(In chance, In target) {
  constexpr double kLeastLogarithm = -100;
  static constexpr double kLeastVariance = 1e-12F;
  Tensor y = unrecorded([&] {
    return (target - 1) * maximum(log1p(-chance), kLeastLogarithm) - target * maximum(log(chance), kLeastLogarithm);
  });
  const auto by_chance = [](In g, In p, In target) { return g * (p - target) / clamp((1 - p) * p, kLeastVariance); };
  const auto by_target = [](In g, In p) { return g * (log1p(-p) - log(p)); };
  record_elementwise("binary_cross_entropy", y, wrt(chance, by_chance, chance, target), wrt(target, by_target, chance));
  return y;
}

/// The share of the class that `x` speaks against, whose loss grows with it.
Tensor opposed_share(In x, In negative, In positive) { return where(x > 0, negative, positive); }

/// `-pos_weight * target * logsigmoid(x) - (1 - target) * logsigmoid(-x)`, with one logarithm.
Tensor binary_losses(const char* name, In x, In target, const Operand& pos_weight) {
  Tensor y = unrecorded([&] {
    const Tensor negative = 1 - target;
    const Tensor positive = mul(target, pos_weight);
    const Tensor size = abs(x), opposed = opposed_share(x, negative, positive);
    return (negative + positive) * log1p(exp(-size)) + opposed * where(opposed == 0, 0, size);
  });
  const auto unless_void = [](In g, In slope, In x, In target, In pos_weight) {
    return share_of(where(is_void(x, opposed_share(x, 1 - target, target * pos_weight)), 0, slope), g);
  };
  const auto for_logits = [](In g, In x, In target, In pos_weight) {
    return g * ((1 - target) * sigmoid(x) - target * pos_weight * sigmoid(-x));
  };
  const auto for_target = [unless_void](In g, In x, In target, In pos_weight) {
    return unless_void(g, logsigmoid(-x) - share_of(logsigmoid(x), pos_weight), x, target, pos_weight);
  };
  const auto for_pos_weight = [unless_void](In g, In x, In target, In pos_weight) {
    return unless_void(g, -share_of(logsigmoid(x), target), x, target, pos_weight);
  };
  record_elementwise(name, y, wrt(x, for_logits, x, target, pos_weight), wrt(target, for_target, x, target, pos_weight),
                     wrt(pos_weight, for_pos_weight, x, target, pos_weight));
  return y;
}

/// The terms of `kl_div`. Stand-ins keep a class that the target rules out from the gradients too.
Tensor divergences(In x, In target, bool is_log) {
  if (is_log) {
    const Tensor chance = exp(target);
    // The comparison fails for a NaN, which is not to be hidden.
    return chance * where(where(chance == 0, abs(x.detach()), -1) >= 0, 0, target - x);
  }
  const Tensor is_absent = is_void(x, target);
  const Tensor t = is_recorded(target) ? where(is_absent, 1, target) : target;
  return where(t == 0, 0, t * log(t)) - t * where(is_absent, 0, x);
}

/// With a weight, the loss has only the policy of its sum.
PrecisionPolicy l1_policy(const DistanceLossOptions& options) {
  if (!options.weight.defined()) return kSingle;
  return options.reduction == "none" ? PrecisionPolicy() : kSingleOnGpu;
}

}  // namespace

Tensor mse_loss(In input, In target, const DistanceLossOptions& options) {
  if (is_autocasting())
    return autocast(options.weight.defined() ? kSingleOnGpu : kSingle, mse_loss, input, target, options);
  return distance_loss("mse_loss", input, target, options, [](In gap) { return square(gap); });
}

Tensor l1_loss(In input, In target, const DistanceLossOptions& options) {
  if (is_autocasting()) return autocast(l1_policy(options), l1_loss, input, target, options);
  return distance_loss("l1_loss", input, target, options, [](In gap) { return abs(gap); });
}

Tensor smooth_l1_loss(In input, In target, const SmoothL1LossOptions& options) {
  if (is_autocasting()) return autocast(kSingle, smooth_l1_loss, input, target, options);
  const double beta = options.beta;
  if (!(beta >= 0)) fail<ValueError>("smooth_l1_loss: beta must not be negative, but is {}", beta);
  return distance_loss("smooth_l1_loss", input, target, {options.reduction},
                       [beta](In gap) { return beta == 0 ? abs(gap) : smoothed_magnitude(gap, beta); });
}

Tensor huber_loss(In input, In target, const HuberLossOptions& options) {
  if (is_autocasting()) return autocast(kSingle, huber_loss, input, target, options);
  const double delta = options.delta;
  if (!(delta > 0)) fail<ValueError>("huber_loss: delta must be positive, but is {}", delta);
  return distance_loss(
      "huber_loss", input, target, {options.reduction, options.weight},
      [delta](In gap) { return huber_penalty(gap, delta); }, MeanOver::count);
}

Tensor kl_div(In log_probabilities, In target, const KlDivOptions& options) {
  if (is_autocasting()) return autocast(kSingle, kl_div, log_probabilities, target, options);
  const bool is_per_sample = options.reduction == "batchmean";
  const LossReduction reduce("kl_div", is_per_sample ? "sum" : options.reduction);
  check_floating("kl_div", log_probabilities.dtype());
  check_floating("kl_div", target.dtype());
  check_comparable("kl_div", log_probabilities, target);
  const DType dtype = result_type({log_probabilities, target});
  const DType working = working_type(dtype);
  const auto terms = [working, is_log = options.log_target](std::span<const Tensor> x) {
    return divergences(x[0].to(working), x[1].to(working), is_log);
  };
  const Tensor losses = loss_terms("kl_div", reduce, dtype, std::array{log_probabilities, target}, terms);
  if (!is_per_sample || log_probabilities.ndim() == 0) return reduce(losses, dtype);
  return (reduce(losses, working) / log_probabilities.size(0)).to(dtype);
}

Tensor binary_cross_entropy_with_logits(In logits, In target, const BinaryCrossEntropyOptions& options) {
  if (is_autocasting()) return autocast(kSingle, binary_cross_entropy_with_logits, logits, target, options);
  constexpr const char* kOperation = "binary_cross_entropy_with_logits";
  const LossReduction reduce(kOperation, options.reduction);
  check_binary_operands(kOperation, logits, target);
  check_binary_weights(kOperation, logits, "weight", options.weight);
  check_binary_weights(kOperation, logits, "pos_weight", options.pos_weight);
  const DType working = working_type(promote_types(logits.dtype(), target.dtype()));
  const auto terms = [working](std::span<const Tensor> x) {
    const Tensor pos_weight = x[3].defined() ? x[3].to(working) : Tensor();
    const Tensor losses =
        binary_losses(kOperation, x[0].to(working), x[1].to(working), pos_weight.defined() ? Operand(pos_weight) : 1);
    return x[2].defined() ? share_of(losses, x[2].to(working)) : losses;
  };
  const std::array inputs{logits, target, options.weight, options.pos_weight};
  return reduce(loss_terms(kOperation, reduce, target.dtype(), inputs, terms), target.dtype());
}

Tensor binary_cross_entropy(In chances, In target, const WeightedLossOptions& options) {
  if (is_autocasting()) return autocast(kSingle, binary_cross_entropy, chances, target, options);
  constexpr const char* kOperation = "binary_cross_entropy";
  const LossReduction reduce(kOperation, options.reduction);
  check_binary_operands(kOperation, chances, target);
  check_binary_weights(kOperation, chances, "weight", options.weight);
  check_each(kOperation, chances, (chances >= 0) & (chances <= 1), "the input must be within [0, 1]");
  check_each(kOperation, target, (target >= 0) & (target <= 1), "the target must be within [0, 1]");
  const DType dtype = promote_types(chances.dtype(), target.dtype());
  const auto terms = [working = working_type(dtype)](std::span<const Tensor> x) {
    const Tensor losses = surprises(x[0].to(working), x[1].to(working));
    return x[2].defined() ? losses * x[2].to(working) : losses;
  };
  return reduce(loss_terms(kOperation, reduce, dtype, std::array{chances, target, options.weight}, terms), dtype);
}

}  // namespace plait::nn::functional
