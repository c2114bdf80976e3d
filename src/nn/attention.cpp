#include <cmath>

#include "ops/common.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kName = "scaled_dot_product_attention";

void check_inputs(In query, In key, In value, const AttentionOptions& options) {
  check_floating(kName, query.dtype());
  for (const Tensor* x : {&query, &key, &value}) {
    check_same_dtype(kName, query, *x);
    check_same_device(kName, query, *x);
    if (x->ndim() < 2) fail<DimensionError>("{}: needs at least 2 dimensions, not shape {}", kName, x->shape());
  }
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2))
    fail<ShapeError>("{}: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]", kName,
                     query.shape(), key.shape(), value.shape());
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1))
    fail<ValueError>("{}: dropout_p must be within [0, 1], not {}", kName, options.dropout_p);
  if (options.is_causal && options.attn_mask.defined())
    fail<ValueError>("{}: give attn_mask or is_causal, not both", kName);
}

Tensor masked_softmax(In scores, In mask) {
  if (!mask.is_floating_point()) check_mask(kName, mask);
  if (!broadcasts_to(mask.shape(), scores.shape()))
    fail<ShapeError>("{}: a mask of shape {} does not broadcast to the scores' {}", kName, mask.shape(),
                     scores.shape());
  const Tensor masked = mask.is_floating_point() ? scores + mask.to(scores.dtype()) : where(mask, scores, -kInfinity);
  const Tensor sees_nothing = (masked == -kInfinity).all(-1, true);
  return where(sees_nothing, 0, softmax(where(sees_nothing, 0, masked)));
}

}  // namespace

Tensor scaled_dot_product_attention(In query, In key, In value, const AttentionOptions& options) {
  check_inputs(query, key, value, options);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))));
  // Half-precision scores would overflow, and blur the softmax.
  Tensor scores = matmul(widened(query), widened(key).mT()) * scale;
  if (options.is_causal) {
    const auto place = [&](int64_t back) { return coordinates(scores.shape(), scores.ndim() - back, scores.device()); };
    scores = where(place(1) <= place(2), scores, -kInfinity);
  }
  Tensor weights = options.attn_mask.defined() ? masked_softmax(scores, options.attn_mask) : softmax(scores);
  if (const double p = options.dropout_p; p > 0)
    weights = where(rand_like(weights) < p, 0, weights * (p < 1 ? 1 / (1 - p) : 0));
  return matmul(weights, widened(value)).to(query.dtype());
}

}  // namespace plait::nn::functional
