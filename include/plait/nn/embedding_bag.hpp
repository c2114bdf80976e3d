#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <plait/nn/layers.hpp>

namespace plait::nn {
namespace functional {

struct EmbeddingBagOptions {
  /// Where each bag starts, if the input is a vector. The first is 0.
  Tensor offsets = {};
  /// As for `embedding`.
  std::optional<double> max_norm = {};
  double norm_type = 2.0;
  bool scale_grad_by_freq = false;
  /// `"sum"`, `"mean"` or `"max"`.
  std::string mode = "mean";
  /// A factor for each index, in the mode `"sum"`.
  Tensor per_sample_weights = {};
  /// The offsets also have the end of the last bag.
  bool include_last_offset = false;
  /// An index that is left out of every bag.
  std::optional<std::int64_t> padding_idx = {};
};

/// The sum, mean or maximum of the rows of `weight` in each bag of indices. The bags are the rows of `input`, or the
/// stretches of a vector that `offsets` marks. An empty bag gives zeros. @unbound
[[nodiscard]] PLAIT_API Tensor embedding_bag(const Tensor& input, const Tensor& weight,
                                             const EmbeddingBagOptions& options = {});

}  // namespace functional

struct EmbeddingBagOptions {
  std::optional<double> max_norm = {};
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  std::string mode = "mean";
  bool include_last_offset = false;
  /// A row that starts at zero and is left out of every bag.
  std::optional<std::int64_t> padding_idx = {};
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// A table with a row of `embedding_dim` numbers for each index, which is read by `embedding_bag`.
class PLAIT_API EmbeddingBag : public Module {
 public:
  PLAIT_HANDLE(EmbeddingBag);
  EmbeddingBag(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingBagOptions& options = {});
  /// A row for each bag.
  [[nodiscard]] Tensor forward(const Tensor& input, const Tensor& offsets = {},
                               const Tensor& per_sample_weights = {}) const;
  Tensor operator()(const Tensor& input, const Tensor& offsets = {}, const Tensor& per_sample_weights = {}) const {
    return forward(input, offsets, per_sample_weights);
  }
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;

 private:
  EmbeddingBagOptions options_;
};

}  // namespace plait::nn
