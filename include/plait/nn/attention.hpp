#pragma once

#include <optional>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct AttentionOptions {
  /// True where a query may see a key, or a floating tensor that is added to the scores.
  Tensor attn_mask = {};
  double dropout_p = 0.0;
  /// Query `i` sees keys up to `i`.
  bool is_causal = false;
  /// One over the square root of the last dimension unless told.
  std::optional<double> scale = {};
  /// Lets the key and the value have fewer heads (dimension -3) than the query, each serving a run of its heads.
  bool enable_gqa = false;
};

/// `softmax(query @ key.mT * scale) @ value`. A query that may see no key gives zeros. Beside a float32 query, the key
/// and the value may be in half precision. @positional(is_causal)
[[nodiscard]] PLAIT_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                                            const AttentionOptions& options = {});

struct RotaryOptions {
  /// Pairs features `2 * i` and `2 * i + 1`, as GGUF's Llama does, and not `i` and `i + n`, as transformers' does.
  bool interleaved = false;
};

/// Turns the first `n` pairs of features of `input`, `(a, b)` to `(a * cos - b * sin, b * cos + a * sin)`. `cos` and
/// `sin` are `[..., n]`, and broadcast against its other dimensions.
[[nodiscard]] PLAIT_API Tensor rotary_embedding(const Tensor& input, const Tensor& cos, const Tensor& sin,
                                                const RotaryOptions& options = {});

}  // namespace plait::nn::functional
