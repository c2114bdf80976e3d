#pragma once

#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

using plait::leaky_relu;
using plait::log_softmax;
using plait::relu;
using plait::sigmoid;
using plait::softmax;
using plait::tanh;

struct NllLossOptions {
  /// One weight for each class.
  Tensor weight = {};
  /// A target that counts for nothing.
  std::int64_t ignore_index = -100;
  /// `"mean"`, `"sum"` or `"none"`.
  std::string_view reduction = "mean";
};

/// Minus the log-probability of each target class. The input is `[classes]` or `[batch, classes, more...]`, and
/// `target` has that shape without the classes.
[[nodiscard]] PLAIT_API Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target,
                                        const NllLossOptions& options = {});

struct CrossEntropyOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  std::string_view reduction = "mean";
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};

/// `nll_loss` of `log_softmax`. A floating `target` has the shape of `logits` and holds each class's probability.
[[nodiscard]] PLAIT_API Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                                             const CrossEntropyOptions& options = {});

struct AttentionOptions {
  /// True where a query may see a key, or a floating tensor that is added to the scores.
  Tensor attn_mask = {};
  double dropout_p = 0;
  /// Query `i` sees keys up to `i`.
  bool is_causal = false;
  /// One over the square root of the last dimension unless told.
  std::optional<double> scale = {};
};

/// `softmax(query @ key.mT() * scale) @ value`. A query that may see no key gives zeros.
[[nodiscard]] PLAIT_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                                            const AttentionOptions& options = {});

}  // namespace plait::nn::functional

namespace plait {
using nn::functional::cross_entropy;
}
