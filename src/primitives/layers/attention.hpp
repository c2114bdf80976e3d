#pragma once

#include "primitives/common.hpp"

namespace plait {

inline constexpr const char* kAttention = "scaled_dot_product_attention";

struct AttentionSettings {
  /// The leading dimensions of the result, and the shape of the scores.
  Shape batch, scores;
  double scale, dropout_p;
  bool is_causal;
  /// Whether each head of the key or the value serves a run of the query's.
  bool is_grouped;
};

/// `scaled_dot_product_attention`, of checked arguments. The mask may be undefined.
Tensor attention(const AttentionSettings& settings, In query, In key, In value, In mask);

}  // namespace plait
