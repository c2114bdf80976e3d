// From indices to vectors.

#include <plait/nn/linear.hpp>

#include "primitives/quantized/layers.hpp"
#include "primitives/selection/lookup.hpp"
#include "primitives/selection/pick.hpp"

namespace plait::nn::functional {

Tensor embedding(In indices, In weight, const EmbeddingOptions& options) {
  check_rank("embedding", "the weight", weight, 2);
  const int64_t rows = weight.size(0);
  const std::optional<int64_t> padding = options.padding_idx;
  if (padding && (*padding < -rows || *padding >= rows))
    fail<IndexError>("embedding: padding_idx {} is out of range for {} rows", *padding, rows);
  const Tensor places = as_indices("embedding", weight, indices);
  if (!is_encoded(weight)) return look_up_rows(weight, places, options);
  if (options.max_norm) fail<TypeError>("embedding: max_norm changes the weight, which is quantised");
  return look_up_quantized_rows(weight, places);
}

Tensor one_hot(In classes, int64_t num_classes) {
  const Tensor places = as_indices("one_hot", classes, classes);
  if (num_classes == -1) {
    if (places.numel() == 0)
      fail<ValueError>("one_hot: shape {} has no classes to count; give num_classes", places.shape());
    if (is_batched(places))
      fail<ValueError>("one_hot: inside vmap, the shape cannot depend on the classes; give num_classes");
    num_classes = std::min(places.max().item<int64_t>(), INT64_MAX - 1) + 1;
  } else if (num_classes < 1) {
    fail<ValueError>("one_hot: num_classes must be positive or -1, not {}", num_classes);
  }
  check_each("one_hot", places, (places >= 0) & (places < num_classes),
             fmt::format("a class must be within [0, {})", num_classes).c_str());
  const Shape shape = followed_by(places.shape(), {num_classes});
  check_shape("one_hot", shape);
  const Tensor column = places.unsqueeze(-1);
  return placed_among_zeros(shape, places.ndim(), column, ones_like(column)).contiguous();
}

}  // namespace plait::nn::functional
