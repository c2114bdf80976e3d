#include <plait/nn/embedding_bag.hpp>

#include "nn/text.hpp"
#include "primitives/common.hpp"

namespace plait::nn {

EmbeddingBag::EmbeddingBag(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingBagOptions& options)
    : weight(register_parameter(
          "weight", Embedding(num_embeddings, embedding_dim,
                              {.padding_idx = options.padding_idx, .dtype = options.dtype, .device = options.device})
                        .weight)),
      options_(options) {}

Tensor EmbeddingBag::forward(In input, In offsets, In per_sample_weights) const {
  check_parameters();
  return functional::embedding_bag(
      input, weight,
      {offsets, options_.max_norm, options_.norm_type, options_.scale_grad_by_freq, options_.mode, per_sample_weights,
       options_.include_last_offset, options_.padding_idx});
}

std::string EmbeddingBag::extra_repr() const {
  return text("{}, {}, mode={}", weight.size(0), weight.size(1), options_.mode);
}

}  // namespace plait::nn
