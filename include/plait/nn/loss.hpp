#pragma once

// Each loss gives the mean of its terms, unless `reduction` asks for their `"sum"` or for `"none"`.
//
// An infinite logit or log-probability adds nothing to a loss or its gradients where its target or weight is zero. A
// row of logits that are all -infinity gives each class a probability of zero.

#include <cstdint>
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
/// `target` has that shape without the classes. @positional(weight)
[[nodiscard]] PLAIT_API Tensor nll_loss(const Tensor& input, const Tensor& target, const NllLossOptions& options = {});

struct CrossEntropyOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  std::string_view reduction = "mean";
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0.0;
};

/// `nll_loss` of `log_softmax`. A floating `target` has the shape of `input` and holds each class's probability.
/// @positional(weight)
[[nodiscard]] PLAIT_API Tensor cross_entropy(const Tensor& input, const Tensor& target,
                                             const CrossEntropyOptions& options = {});

struct DistanceLossOptions {
  std::string_view reduction = "mean";
  /// Has the input's shape. A mean divides by its sum.
  Tensor weight = {};
};

/// The squares of `input - target`, which broadcast. @same_shapes
[[nodiscard]] PLAIT_API Tensor mse_loss(const Tensor& input, const Tensor& target,
                                        const DistanceLossOptions& options = {});
/// The magnitudes of `input - target`, which broadcast. @same_shapes
[[nodiscard]] PLAIT_API Tensor l1_loss(const Tensor& input, const Tensor& target,
                                       const DistanceLossOptions& options = {});

struct SmoothL1LossOptions {
  std::string_view reduction = "mean";
  double beta = 1.0;
};

/// For each magnitude `d` of `input - target`, `d * d / (2 * beta)` below `beta` and `d - beta / 2` from there on.
/// @same_shapes
[[nodiscard]] PLAIT_API Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                                              const SmoothL1LossOptions& options = {});

struct KlDivOptions {
  /// May also be `"batchmean"`, the sum over the size of the input's first dimension, which is the mean divergence.
  std::string_view reduction = "mean";
  /// Whether the target holds logarithms too.
  bool log_target = false;
};

/// `target * (log(target) - input)`, the terms of the Kullback-Leibler divergence.
[[nodiscard]] PLAIT_API Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

struct BinaryCrossEntropyOptions {
  /// Multiplies each loss; broadcasts to the input.
  Tensor weight = {};
  std::string_view reduction = "mean";
  /// Multiplies the term of the positive class; broadcasts to the input.
  Tensor pos_weight = {};
};

/// `-target * log(sigmoid(input)) - (1 - target) * log(1 - sigmoid(input))` without overflow, for two tensors of one
/// shape. As in PyTorch, the result has the target's dtype. @positional(weight)
[[nodiscard]] PLAIT_API Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                                                const BinaryCrossEntropyOptions& options = {});

}  // namespace plait::nn::functional

namespace plait {
/// The commonest loss is in namespace `plait` too.
using nn::functional::cross_entropy;
}  // namespace plait
