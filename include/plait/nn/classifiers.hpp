#pragma once

// Last layers that include their loss.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <plait/nn/containers.hpp>
#include <plait/nn/layers.hpp>

namespace plait::nn {

struct AdaptiveLogSoftmaxOptions {
  /// Each cluster has this many times fewer features than the one before.
  double div_value = 4.0;
  bool head_bias = false;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// What AdaptiveLogSoftmaxWithLoss returns.
struct OutputAndLoss {
  /// The log-probability of each target.
  Tensor output;
  /// Minus their mean.
  Tensor loss;
};

/// A cheap softmax over many classes, which are sorted from common to rare. Those below the first cutoff are scored
/// directly. Each later cutoff starts a cluster, which is scored only for the rows whose target is in it.
class PLAIT_API AdaptiveLogSoftmaxWithLoss : public Module {
 public:
  PLAIT_HANDLE(AdaptiveLogSoftmaxWithLoss);
  /// Throws ValueError unless the cutoffs rise, from at least 1 to below `n_classes`.
  AdaptiveLogSoftmaxWithLoss(std::int64_t in_features, std::int64_t n_classes, const std::vector<std::int64_t>& cutoffs,
                             const AdaptiveLogSoftmaxOptions& options = {});
  /// `input` is `[batch, in_features]` or `[in_features]`, with a class in `target` for each row.
  [[nodiscard]] OutputAndLoss forward(const Tensor& input, const Tensor& target) const;
  OutputAndLoss operator()(const Tensor& input, const Tensor& target) const { return forward(input, target); }
  /// The log-probability of every class, for each row of a matrix.
  [[nodiscard]] Tensor log_prob(const Tensor& input) const;
  /// The likeliest class for each row of a matrix.
  [[nodiscard]] Tensor predict(const Tensor& input) const;

  /// Scores the common classes, and each cluster as a whole.
  Linear head;
  /// Scores the classes of each cluster.
  ModuleList<Sequential> tail;

 private:
  std::vector<std::int64_t> ends_;
};

struct LinearCrossEntropyLossOptions {
  /// The dimensions of the logits after the classes.
  Shape out_features = {};
  bool bias = false;
  std::string reduction = "mean";
  /// One weight for each class, which becomes a buffer.
  Tensor weight = {};
  std::optional<std::int64_t> ignore_index = {};
  double label_smoothing = 0.0;
  /// The most rows whose logits are made at a time.
  std::optional<std::int64_t> batch_chunk_size = {};
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// `linear_cross_entropy`, with the weight and bias of `linear`.
class PLAIT_API LinearCrossEntropyLoss : public Module {
 public:
  PLAIT_HANDLE(LinearCrossEntropyLoss);
  LinearCrossEntropyLoss(std::int64_t in_features, std::int64_t num_classes,
                         const LinearCrossEntropyLossOptions& options = {});
  /// The loss of the logits of `input` against `target`.
  [[nodiscard]] Tensor forward(const Tensor& input, const Tensor& target) const;
  Tensor operator()(const Tensor& input, const Tensor& target) const { return forward(input, target); }

  Tensor& weight;
  Linear linear;

 private:
  Shape logits_;
  std::string reduction_;
  std::optional<std::int64_t> ignore_index_;
  double label_smoothing_;
  std::optional<std::int64_t> batch_chunk_size_;
};

}  // namespace plait::nn
