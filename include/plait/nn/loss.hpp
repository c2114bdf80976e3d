#pragma once

// Each loss gives the mean of its terms, unless `reduction` asks for their `"sum"` or for `"none"`.
//
// An infinite logit or log-probability adds nothing to a loss or its gradients where its target or weight is zero. A
// row of logits that are all -infinity gives each class a probability of zero.

#include <cstdint>
#include <optional>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct NllLossOptions {
  /// One weight for each class.
  Tensor weight = {};
  /// A target that counts for nothing.
  std::int64_t ignore_index = -100;
  /// `"mean"`, `"sum"` or `"none"`.
  std::string_view reduction = "mean";
};

/// Minus the log-probability of each target class. The input is `[classes]` or `[batch, classes, more...]`, and
/// `target` has that shape without the classes. @size_average(ignore_index)
[[nodiscard]] PLAIT_API Tensor nll_loss(const Tensor& input, const Tensor& target, const NllLossOptions& options = {});

struct CrossEntropyOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  std::string_view reduction = "mean";
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0.0;
};

/// `nll_loss` of `log_softmax`. A floating `target` has the shape of `input` and holds each class's probability.
/// @size_average(ignore_index)
[[nodiscard]] PLAIT_API Tensor cross_entropy(const Tensor& input, const Tensor& target,
                                             const CrossEntropyOptions& options = {});

struct LinearCrossEntropyOptions {
  /// Has the shape of `linear_weight` without its last dimension.
  Tensor linear_bias = {};
  Tensor weight = {};
  std::string_view reduction = "mean";
  /// -100 unless told. It cannot go with a target of probabilities.
  std::optional<std::int64_t> ignore_index = {};
  double label_smoothing = 0.0;
  /// Makes the logits of no more rows than this at a time, and again for the gradient, in float32 or wider.
  std::optional<std::int64_t> batch_chunk_size = {};
};

/// `cross_entropy` of `linear`. The input is `[features]` or `[batch, features]`, and `linear_weight` is
/// `[classes, more..., features]`. @unbound
[[nodiscard]] PLAIT_API Tensor linear_cross_entropy(const Tensor& input, const Tensor& linear_weight,
                                                    const Tensor& target,
                                                    const LinearCrossEntropyOptions& options = {});

struct DistanceLossOptions {
  std::string_view reduction = "mean";
  /// Has the input's shape. A mean divides by its sum.
  Tensor weight = {};
};

/// The squares of `input - target`, which broadcast. @same_shapes @size_average
[[nodiscard]] PLAIT_API Tensor mse_loss(const Tensor& input, const Tensor& target,
                                        const DistanceLossOptions& options = {});
/// The magnitudes of `input - target`, which broadcast. @same_shapes @size_average
[[nodiscard]] PLAIT_API Tensor l1_loss(const Tensor& input, const Tensor& target,
                                       const DistanceLossOptions& options = {});

struct SmoothL1LossOptions {
  std::string_view reduction = "mean";
  double beta = 1.0;
};

/// For each magnitude `d` of `input - target`, `d * d / (2 * beta)` below `beta` and `d - beta / 2` from there on.
/// @same_shapes @size_average
[[nodiscard]] PLAIT_API Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                                              const SmoothL1LossOptions& options = {});

struct HuberLossOptions {
  std::string_view reduction = "mean";
  double delta = 1.0;
  /// Has the input's shape. A mean still divides by the count.
  Tensor weight = {};
};

/// For each magnitude `d` of `input - target`, `d * d / 2` below `delta` and `delta * (d - delta / 2)` from there on.
/// @same_shapes @positional
[[nodiscard]] PLAIT_API Tensor huber_loss(const Tensor& input, const Tensor& target,
                                          const HuberLossOptions& options = {});

struct KlDivOptions {
  /// May also be `"batchmean"`, the sum over the size of the input's first dimension, which is the mean divergence.
  std::string_view reduction = "mean";
  /// Whether the target holds logarithms too.
  bool log_target = false;
};

/// `target * (log(target) - input)`, the terms of the Kullback-Leibler divergence. @size_average
[[nodiscard]] PLAIT_API Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

struct BinaryCrossEntropyOptions {
  /// Multiplies each loss; broadcasts to the input.
  Tensor weight = {};
  std::string_view reduction = "mean";
  /// Multiplies the term of the positive class; broadcasts to the input.
  Tensor pos_weight = {};
};

/// `-target * log(sigmoid(input)) - (1 - target) * log(1 - sigmoid(input))` without overflow, for two tensors of one
/// shape. As in PyTorch, the result has the target's dtype. @size_average
[[nodiscard]] PLAIT_API Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                                                const BinaryCrossEntropyOptions& options = {});

struct WeightedLossOptions {
  /// Multiplies each loss; broadcasts to the input.
  Tensor weight = {};
  std::string_view reduction = "mean";
};

/// `-target * log(input) - (1 - target) * log(1 - input)`, for two tensors of one shape, with each logarithm at least
/// -100. Throws ValueError for an element outside [0, 1]. @size_average
[[nodiscard]] PLAIT_API Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                                                    const WeightedLossOptions& options = {});

/// For each row, the mean of `binary_cross_entropy_with_logits` over the last dimension. @size_average
[[nodiscard]] PLAIT_API Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                                           const WeightedLossOptions& options = {});

struct PoissonNllLossOptions {
  /// Whether the input is the logarithm of the rate.
  bool log_input = true;
  /// Adds Stirling's estimate of `log(target!)`.
  bool full = false;
  /// Added to a rate before its logarithm is taken.
  double eps = 1e-8;
  std::string_view reduction = "mean";
};

/// `rate - target * log(rate)`: minus the log-likelihood of a Poisson count, but for a constant. @size_average(eps)
[[nodiscard]] PLAIT_API Tensor poisson_nll_loss(const Tensor& input, const Tensor& target,
                                                const PoissonNllLossOptions& options = {});

struct GaussianNllLossOptions {
  /// Adds the constant `log(2 * pi) / 2`.
  bool full = false;
  /// The least that a variance is taken to be.
  double eps = 1e-6;
  std::string_view reduction = "mean";
};

/// `(log(var) + (input - target) ** 2 / var) / 2`: minus the log-likelihood of a normal number. `var` is a number, or
/// has the input's shape, or that with one size of 1 or without the last. Throws ValueError if it is negative.
/// @positional
[[nodiscard]] PLAIT_API Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var,
                                                 const GaussianNllLossOptions& options = {});

}  // namespace plait::nn::functional

namespace plait {
/// The commonest loss is in namespace `plait` too.
using nn::functional::cross_entropy;
}  // namespace plait
