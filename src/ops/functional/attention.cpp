#include "primitives/layers/attention.hpp"

#include <algorithm>
#include <cmath>

#include <plait/nn/attention.hpp>

namespace plait::nn::functional {
namespace {

void check_inputs(In query, In key, In value, const AttentionOptions& options) {
  check_floating(kAttention, query.dtype());
  if (query.dtype() != float32 || !is_half(key.dtype())) check_same_dtype(kAttention, query, key);
  check_same_dtype(kAttention, key, value);
  for (const Tensor* x : {&query, &key, &value}) {
    check_same_device(kAttention, query, *x);
    if (const int least = options.enable_gqa ? 3 : 2; x->ndim() < least)
      fail<DimensionError>("{}: needs at least {} dimensions, not shape {}", kAttention, least, x->shape());
  }
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2))
    fail<ShapeError>("{}: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]", kAttention,
                     query.shape(), key.shape(), value.shape());
  check_probability(kAttention, "dropout_p", options.dropout_p);
  if (options.is_causal && options.attn_mask.defined())
    fail<ValueError>("{}: give attn_mask or is_causal, not both", kAttention);
}

/// The leading dimensions of `x`. With `heads`, its own are groups of that many.
Shape batch_of(In x, std::optional<int64_t> heads) {
  Shape batch = batch_shape(x.shape());
  if (!heads || *heads == batch.back()) return batch;
  if (batch.back() == 0 || *heads % batch.back() != 0)
    fail<ShapeError>("{}: the query's {} heads are not a multiple of the key's or value's {}", kAttention, *heads,
                     batch.back());
  batch.back() = *heads;
  return batch;
}

void check_attention_mask(In mask, const Shape& scores) {
  if (!mask.is_floating_point()) check_mask(kAttention, mask);
  if (!broadcasts_to(mask.shape(), scores))
    fail<ShapeError>("{}: a mask of shape {} does not broadcast to the scores' {}", kAttention, mask.shape(), scores);
}

}  // namespace

Tensor scaled_dot_product_attention(In query, In key, In value, const AttentionOptions& options) {
  if (is_autocasting()) return autocast(kLower, scaled_dot_product_attention, query, key, value, options);
  check_inputs(query, key, value, options);
  Tensor mask = options.attn_mask;
  if (mask.defined() && mask.is_floating_point() && mask.dtype() != query.dtype() && mask.dtype() != float32)
    mask = mask.to(working_type(query.dtype()));
  const auto heads = options.enable_gqa ? std::optional(query.size(-3)) : std::nullopt;
  const Shape leading = broadcast_shapes(kAttention, batch_of(query, {}), batch_of(key, heads));
  const Shape batch = broadcast_shapes(kAttention, leading, batch_of(value, heads));
  const Shape scores = followed_by(leading, {query.size(-2), key.size(-2)});
  check_shape(kAttention, scores);
  if (mask.defined()) check_attention_mask(mask, scores);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))));
  return attention({batch, scores, scale, options.dropout_p, options.is_causal, options.enable_gqa}, query, key, value,
                   mask);
}

}  // namespace plait::nn::functional
