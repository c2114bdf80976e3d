#pragma once

// Distances between vectors, and the losses that ask for a margin. The rules of `<plait/nn/loss.hpp>` hold here too.

#include <cstdint>
#include <functional>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct PairwiseDistanceOptions {
  double p = 2.0;
  /// Added to each difference.
  double eps = 1e-6;
  bool keepdim = false;
};
/// The `p`-norm of `x1 - x2` along the last dimension; they broadcast. @positional
[[nodiscard]] PLAIT_API Tensor pairwise_distance(const Tensor& x1, const Tensor& x2,
                                                 const PairwiseDistanceOptions& options = {});

/// The distance in the `p`-norm from each row of a matrix to each later row, as a vector.
[[nodiscard]] PLAIT_API Tensor pdist(const Tensor& input, Number p = 2.0);

struct ReductionOption {
  std::string_view reduction = "mean";
};
/// `log(1 + exp(-target * input))`, for targets of 1 and -1 that broadcast to the input. @size_average
[[nodiscard]] PLAIT_API Tensor soft_margin_loss(const Tensor& input, const Tensor& target,
                                                const ReductionOption& options = {});

/// For each row of `input`, the sum of `max(0, 1 - input[listed] + input[other])` over the classes that its row of
/// `target` lists and those that it does not, divided by the number of classes. A list ends at its first -1.
/// @size_average
[[nodiscard]] PLAIT_API Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                                                      const ReductionOption& options = {});

struct MultiMarginOptions {
  /// 1 or 2.
  std::int64_t p = 1;
  double margin = 1.0;
  /// One weight for each class.
  Tensor weight = {};
  std::string_view reduction = "mean";
};
/// For each row of `input`, the sum of `max(0, margin - input[target] + input[other]) ** p` over the other classes,
/// divided by the number of classes. @size_average
[[nodiscard]] PLAIT_API Tensor multi_margin_loss(const Tensor& input, const Tensor& target,
                                                 const MultiMarginOptions& options = {});

struct HingeEmbeddingOptions {
  double margin = 1.0;
  std::string_view reduction = "mean";
};
/// `input` where the target is 1, and `max(0, margin - input)` where it is -1. @size_average
[[nodiscard]] PLAIT_API Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target,
                                                    const HingeEmbeddingOptions& options = {});

struct MarginOptions {
  double margin = 0.0;
  std::string_view reduction = "mean";
};
/// `max(0, margin - target * (input1 - input2))`, for tensors of one rank. @size_average
[[nodiscard]] PLAIT_API Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                                                   const MarginOptions& options = {});
/// For the cosine between each pair of rows, `1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it
/// is -1. @size_average
[[nodiscard]] PLAIT_API Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                                                     const MarginOptions& options = {});

struct TripletMarginOptions {
  double margin = 1.0;
  double p = 2.0;
  double eps = 1e-6;
  /// Measures the negative from the positive instead, where that is nearer.
  bool swap = false;
  std::string_view reduction = "mean";
};
/// `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is `pairwise_distance`. @size_average
[[nodiscard]] PLAIT_API Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                                   const TripletMarginOptions& options = {});

struct TripletDistanceOptions {
  /// `pairwise_distance` unless told.
  std::function<Tensor(const Tensor&, const Tensor&)> distance_function = {};
  double margin = 1.0;
  bool swap = false;
  std::string_view reduction = "mean";
};
/// `triplet_margin_loss` with any distance. @unbound
[[nodiscard]] PLAIT_API Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive,
                                                                 const Tensor& negative,
                                                                 const TripletDistanceOptions& options = {});

}  // namespace plait::nn::functional
