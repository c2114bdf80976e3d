#include <plait/nn/init.hpp>
#include <plait/nn/transformer.hpp>

#include "nn/sequences/shared.hpp"
#include "primitives/common.hpp"

namespace plait::nn {
namespace {

MultiheadAttention attention_for(int64_t width, int64_t heads, const TransformerOptions& options) {
  return {width,
          heads,
          {.dropout = options.dropout,
           .bias = options.bias,
           .batch_first = options.batch_first,
           .dtype = options.dtype,
           .device = options.device}};
}

Linear linear_for(int64_t from, int64_t to, const TransformerOptions& options) {
  return {from, to, {options.bias, options.dtype, options.device}};
}

LayerNorm norm_for(int64_t width, const TransformerOptions& options) {
  return LayerNorm(width, {options.layer_norm_eps, true, options.bias, options.dtype, options.device});
}

Tensor attend_to(const MultiheadAttention& attention, In x, In memory, const AttentionMasks& masks) {
  return attention(x, memory, memory, {masks.key_padding_mask, false, masks.mask, true, masks.is_causal}).output;
}

template <class AnyLayer>
Tensor feed_forward(const AnyLayer& layer, In x, const TransformerOptions& options) {
  const Tensor wide = layer.linear1(x);
  return layer.linear2(layer.dropout(options.activation ? options.activation(wide) : relu(wide)));
}

template <class Block>
Tensor with_residual(In x, const LayerNorm& norm, const Dropout& dropout, bool norm_first, const Block& block) {
  return norm_first ? x + dropout(block(norm(x))) : norm(x + dropout(block(x)));
}

template <class AnyLayer>
ModuleList<AnyLayer> clones_of(const AnyLayer& layer, int64_t count) {
  check_layer_count("transformer", count);
  ModuleList<AnyLayer> layers;
  for (int64_t i = 0; i < count; ++i) layers.append(layer.clone());
  return layers;
}

std::optional<LayerNorm> registered_norm(const Module& parent, const std::optional<LayerNorm>& norm) {
  if (!norm) return {};
  return parent.register_module("norm", *norm);
}

}  // namespace

bool is_causal_mask(In mask, int64_t length) {
  if (mask.shape() != Shape{length, length} || !mask.is_floating_point() || is_recorded(mask)) return false;
  return holds_everywhere(mask == Transformer::generate_square_subsequent_mask(length, {mask.dtype(), mask.device()}));
}

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options)
    : self_attn(register_module("self_attn", attention_for(d_model, nhead, options))),
      linear1(register_module("linear1", linear_for(d_model, options.dim_feedforward, options))),
      dropout(register_module("dropout", Dropout(options.dropout))),
      linear2(register_module("linear2", linear_for(options.dim_feedforward, d_model, options))),
      norm1(register_module("norm1", norm_for(d_model, options))),
      norm2(register_module("norm2", norm_for(d_model, options))),
      dropout1(register_module("dropout1", Dropout(options.dropout))),
      dropout2(register_module("dropout2", Dropout(options.dropout))),
      options_(options) {}

Tensor TransformerEncoderLayer::forward(In src, const AttentionMasks& masks) const {
  const bool first = options_.norm_first;
  const Tensor mixed =
      with_residual(src, norm1, dropout1, first, [&](In x) { return attend_to(self_attn, x, x, masks); });
  return with_residual(mixed, norm2, dropout2, first, [&](In x) { return feed_forward(*this, x, options_); });
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options)
    : self_attn(register_module("self_attn", attention_for(d_model, nhead, options))),
      multihead_attn(register_module("multihead_attn", attention_for(d_model, nhead, options))),
      linear1(register_module("linear1", linear_for(d_model, options.dim_feedforward, options))),
      dropout(register_module("dropout", Dropout(options.dropout))),
      linear2(register_module("linear2", linear_for(options.dim_feedforward, d_model, options))),
      norm1(register_module("norm1", norm_for(d_model, options))),
      norm2(register_module("norm2", norm_for(d_model, options))),
      norm3(register_module("norm3", norm_for(d_model, options))),
      dropout1(register_module("dropout1", Dropout(options.dropout))),
      dropout2(register_module("dropout2", Dropout(options.dropout))),
      dropout3(register_module("dropout3", Dropout(options.dropout))),
      options_(options) {}

Tensor TransformerDecoderLayer::forward(In tgt, In memory, const AttentionMasks& tgt_masks,
                                        const AttentionMasks& memory_masks) const {
  const bool first = options_.norm_first;
  Tensor y = with_residual(tgt, norm1, dropout1, first, [&](In x) { return attend_to(self_attn, x, x, tgt_masks); });
  y = with_residual(y, norm2, dropout2, first,
                    [&](In x) { return attend_to(multihead_attn, x, memory, memory_masks); });
  return with_residual(y, norm3, dropout3, first, [&](In x) { return feed_forward(*this, x, options_); });
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& encoder_layer, int64_t num_layers,
                                       const std::optional<LayerNorm>& norm)
    : layers(register_module("layers", clones_of(encoder_layer, num_layers))), norm(registered_norm(*this, norm)) {}

Tensor TransformerEncoder::forward(In src, const AttentionMasks& masks) const {
  const bool has_masks = masks.mask.defined() || masks.key_padding_mask.defined() || masks.is_causal;
  Tensor y = src;
  for (const TransformerEncoderLayer& layer : layers) y = has_masks ? layer(y, masks) : layer(y);
  return norm ? (*norm)(y) : y;
}

TransformerDecoder::TransformerDecoder(const TransformerDecoderLayer& decoder_layer, int64_t num_layers,
                                       const std::optional<LayerNorm>& norm)
    : layers(register_module("layers", clones_of(decoder_layer, num_layers))), norm(registered_norm(*this, norm)) {}

Tensor TransformerDecoder::forward(In tgt, In memory, const AttentionMasks& tgt_masks,
                                   const AttentionMasks& memory_masks) const {
  Tensor y = tgt;
  for (const TransformerDecoderLayer& layer : layers) y = layer(y, memory, tgt_masks, memory_masks);
  return norm ? (*norm)(y) : y;
}

Transformer::Transformer(int64_t d_model, int64_t nhead, int64_t num_encoder_layers, int64_t num_decoder_layers,
                         const TransformerOptions& options)
    : encoder(register_module(
          "encoder", TransformerEncoder({d_model, nhead, options}, num_encoder_layers, norm_for(d_model, options)))),
      decoder(register_module(
          "decoder", TransformerDecoder({d_model, nhead, options}, num_decoder_layers, norm_for(d_model, options)))) {
  for (In parameter : parameters())
    if (parameter.ndim() > 1) init::xavier_uniform_(parameter);
}

Tensor Transformer::forward(In src, In tgt, const TransformerMasks& masks) const {
  return decoder(tgt, encoder(src, masks.src), masks.tgt, masks.memory);
}

Tensor Transformer::generate_square_subsequent_mask(int64_t size, const TensorOptions& options) {
  return full({size, size}, -kInfinity, options).triu(1);
}

}  // namespace plait::nn
