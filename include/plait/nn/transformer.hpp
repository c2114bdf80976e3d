#pragma once

// The transformer of "Attention Is All You Need", with PyTorch's names for its parts. Sequences are
// `[length, batch, d_model]`, or single ones without the batch.

#include <cstdint>
#include <optional>

#include <plait/nn/containers.hpp>
#include <plait/nn/multihead_attention.hpp>
#include <plait/nn/stateless.hpp>

namespace plait::nn {

struct TransformerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  /// Of the feed-forward block, as in `.activation = GELU()`; `relu` unless told. It is not registered as a child.
  std::function<Tensor(const Tensor&)> activation = {};
  double layer_norm_eps = 1e-5;
  /// Takes `[batch, length, d_model]`.
  bool batch_first = false;
  /// Normalises the input of each block, instead of its sum with the block's result.
  bool norm_first = false;
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// The keys that one attention may not see, as in AttendOptions.
struct AttentionMasks {
  Tensor mask = {};
  Tensor key_padding_mask = {};
  bool is_causal = false;
};

/// Self-attention and then a feed-forward block, each with a residual connection and a layer norm.
class PLAIT_API TransformerEncoderLayer : public Layer {
 public:
  PLAIT_HANDLE(TransformerEncoderLayer);
  TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead, const TransformerOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& src) const override { return forward(src, {}); }
  /// With masks for the self-attention.
  [[nodiscard]] Tensor forward(const Tensor& src, const AttentionMasks& masks) const;
  using Layer::operator();
  /// With masks, it skips this layer's own hooks.
  Tensor operator()(const Tensor& src, const AttentionMasks& masks) const { return forward(src, masks); }

  MultiheadAttention self_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1, norm2;
  Dropout dropout1, dropout2;

 private:
  TransformerOptions options_;
};

/// Self-attention, attention to the encoder's `memory`, and a feed-forward block.
class PLAIT_API TransformerDecoderLayer : public Module {
 public:
  PLAIT_HANDLE(TransformerDecoderLayer);
  TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead, const TransformerOptions& options = {});
  /// A sequence of the shape of `tgt`.
  [[nodiscard]] Tensor forward(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                               const AttentionMasks& memory_masks = {}) const;
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                    const AttentionMasks& memory_masks = {}) const {
    return forward(tgt, memory, tgt_masks, memory_masks);
  }

  MultiheadAttention self_attn, multihead_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1, norm2, norm3;
  Dropout dropout1, dropout2, dropout3;

 private:
  TransformerOptions options_;
};

/// Clones of an encoder layer, applied in turn, and then `norm` if there is one.
class PLAIT_API TransformerEncoder : public Layer {
 public:
  PLAIT_HANDLE(TransformerEncoder);
  TransformerEncoder(const TransformerEncoderLayer& encoder_layer, std::int64_t num_layers,
                     const std::optional<LayerNorm>& norm = {});
  [[nodiscard]] Tensor forward(const Tensor& src) const override { return forward(src, {}); }
  /// With masks for the self-attention.
  [[nodiscard]] Tensor forward(const Tensor& src, const AttentionMasks& masks) const;
  using Layer::operator();
  /// With masks, it skips its own hooks and those of its `layers` themselves.
  Tensor operator()(const Tensor& src, const AttentionMasks& masks) const { return forward(src, masks); }

  ModuleList<TransformerEncoderLayer> layers;
  std::optional<LayerNorm> norm;
};

/// Clones of a decoder layer, applied in turn, and then `norm` if there is one.
class PLAIT_API TransformerDecoder : public Module {
 public:
  PLAIT_HANDLE(TransformerDecoder);
  TransformerDecoder(const TransformerDecoderLayer& decoder_layer, std::int64_t num_layers,
                     const std::optional<LayerNorm>& norm = {});
  /// A sequence of the shape of `tgt`.
  [[nodiscard]] Tensor forward(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                               const AttentionMasks& memory_masks = {}) const;
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                    const AttentionMasks& memory_masks = {}) const {
    return forward(tgt, memory, tgt_masks, memory_masks);
  }

  ModuleList<TransformerDecoderLayer> layers;
  std::optional<LayerNorm> norm;
};

/// The masks of a Transformer's three kinds of attention.
struct TransformerMasks {
  AttentionMasks src = {};
  AttentionMasks tgt = {};
  AttentionMasks memory = {};
};

/// An encoder and a decoder, each with a last norm. All their matrices start from `xavier_uniform_`.
class PLAIT_API Transformer : public Module {
 public:
  PLAIT_HANDLE(Transformer);
  explicit Transformer(std::int64_t d_model = 512, std::int64_t nhead = 8, std::int64_t num_encoder_layers = 6,
                       std::int64_t num_decoder_layers = 6, const TransformerOptions& options = {});
  /// Decodes `tgt`, with the encoding of `src` as the memory.
  [[nodiscard]] Tensor forward(const Tensor& src, const Tensor& tgt, const TransformerMasks& masks = {}) const;
  Tensor operator()(const Tensor& src, const Tensor& tgt, const TransformerMasks& masks = {}) const {
    return forward(src, tgt, masks);
  }

  /// The causal mask: -infinity above the diagonal, and 0 elsewhere.
  [[nodiscard]] static Tensor generate_square_subsequent_mask(std::int64_t size, const TensorOptions& options = {});

  TransformerEncoder encoder;
  TransformerDecoder decoder;
};

}  // namespace plait::nn
