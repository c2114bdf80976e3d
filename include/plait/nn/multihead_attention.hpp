#pragma once

#include <cstdint>
#include <optional>

#include <plait/nn/layers.hpp>

namespace plait::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  /// Appends a learned key and value to each sequence.
  bool add_bias_kv = false;
  /// Appends a key and a value of zeros.
  bool add_zero_attn = false;
  /// The widths of the keys and the values, if they are not the queries'.
  std::optional<std::int64_t> kdim = {};
  std::optional<std::int64_t> vdim = {};
  /// Takes `[batch, length, width]` instead of `[length, batch, width]`.
  bool batch_first = false;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// A floating mask is added to the scores. A bool one is true where a key is hidden, as in PyTorch's module and unlike
/// `scaled_dot_product_attention`. A query that sees no key gives every key a weight of zero.
struct AttendOptions {
  /// `[batch, keys]`.
  Tensor key_padding_mask = {};
  /// Turning this off is faster, and needs far less memory.
  bool need_weights = true;
  /// `[queries, keys]` or `[batch * heads, queries, keys]`.
  Tensor attn_mask = {};
  /// Gives the mean of the heads' weights.
  bool average_attn_weights = true;
  /// Query `i` sees keys up to `i`. Beside an `attn_mask` it only promises that the mask says the same: as in
  /// PyTorch, the mask goes unread if there is no `key_padding_mask` and the weights are not needed.
  bool is_causal = false;
};

/// What MultiheadAttention returns.
struct Attended {
  Tensor output;
  /// Undefined unless asked for.
  Tensor weights;
};

/// The tensors and the settings of a MultiheadAttention, for `multi_head_attention_forward`.
struct AttentionHeads {
  /// The three projections stacked. If it is undefined, the next three are used.
  Tensor in_proj_weight = {};
  Tensor q_proj_weight = {};
  Tensor k_proj_weight = {};
  Tensor v_proj_weight = {};
  Tensor in_proj_bias = {};
  Tensor bias_k = {};
  Tensor bias_v = {};
  Tensor out_proj_weight = {};
  Tensor out_proj_bias = {};
  std::int64_t num_heads = 1;
  /// It is applied whenever it is not 0.
  double dropout = 0;
  bool add_zero_attn = false;
  bool batch_first = false;
  /// `[batch * heads, keys, width / heads]`, in place of the projected keys or values.
  Tensor static_k = {};
  Tensor static_v = {};
};

namespace functional {

/// What MultiheadAttention computes. @unbound
[[nodiscard]] PLAIT_API Attended multi_head_attention_forward(const Tensor& query, const Tensor& key,
                                                              const Tensor& value, const AttentionHeads& heads,
                                                              const AttendOptions& options = {});

}  // namespace functional

/// Attention with projections in and out. The inputs are `[length, batch, width]`, or single sequences without the
/// batch.
class PLAIT_API MultiheadAttention : public Module {
 public:
  PLAIT_HANDLE(MultiheadAttention);
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads, const MultiheadAttentionOptions& options = {});
  /// For each query, the mean of the values weighted by how well their keys match it.
  [[nodiscard]] Attended forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                 const AttendOptions& options = {}) const;
  Attended operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                      const AttendOptions& options = {}) const {
    return forward(query, key, value, options);
  }

  /// The three projections stacked, if the widths are equal; otherwise the next three are defined.
  Tensor& in_proj_weight;
  Tensor& q_proj_weight;
  Tensor& k_proj_weight;
  Tensor& v_proj_weight;

  Tensor& in_proj_bias;
  Tensor& bias_k;
  Tensor& bias_v;
  Linear out_proj;

 private:
  std::int64_t heads_;
  MultiheadAttentionOptions options_;
};

}  // namespace plait::nn
