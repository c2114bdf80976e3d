#pragma once

// What the Python activations and classifiers share with the C++ ones, beyond the public interface.

#include <functional>
#include <vector>

#include <plait/nn/classifiers.hpp>

namespace plait::nn {

/// The forward pass of Softmax2d.
Tensor softmax_of_channels(const Tensor& x);

/// The mathematics of AdaptiveLogSoftmaxWithLoss, apart from its layers.
struct AdaptiveSoftmax {
  /// `cutoffs` and then `classes`, after checking them.
  static std::vector<std::int64_t> ends_of(const std::vector<std::int64_t>& cutoffs, std::int64_t classes);
  /// The features that the tail of a cluster works with, counting clusters from 0.
  static std::int64_t width_of(std::int64_t cluster, std::int64_t features, double div_value);

  [[nodiscard]] OutputAndLoss of_targets(const Tensor& input, const Tensor& target) const;
  [[nodiscard]] Tensor log_prob(const Tensor& input) const;
  [[nodiscard]] Tensor predict(const Tensor& input) const;

  /// Of the common classes, and then of each cluster.
  std::vector<std::int64_t> ends;
  std::function<Tensor(const Tensor& input)> head;
  std::function<Tensor(std::int64_t cluster, const Tensor& input)> tail;
};

}  // namespace plait::nn
