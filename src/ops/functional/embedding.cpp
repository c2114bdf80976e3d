#include "primitives/selection/lookup.hpp"
#include "primitives/selection/pick.hpp"

namespace plait::nn::functional {

Tensor embedding(In indices, In weight, const EmbeddingOptions& options) {
  check_rank("embedding", "the weight", weight, 2);
  const int64_t rows = weight.size(0);
  const std::optional<int64_t> padding = options.padding_idx;
  if (padding && (*padding < -rows || *padding >= rows))
    fail<IndexError>("embedding: padding_idx {} is out of range for {} rows", *padding, rows);
  return look_up_rows(weight, as_indices("embedding", weight, indices), options);
}

}  // namespace plait::nn::functional
