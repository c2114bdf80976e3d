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
    if (const int least = options.enable_gqa ? 3 : 2; x->ndim() < least)
      fail<DimensionError>("{}: needs at least {} dimensions, not shape {}", kName, least, x->shape());
  }
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2))
    fail<ShapeError>("{}: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]", kName,
                     query.shape(), key.shape(), value.shape());
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1))
    fail<ValueError>("{}: dropout_p must be within [0, 1], not {}", kName, options.dropout_p);
  if (options.is_causal && options.attn_mask.defined())
    fail<ValueError>("{}: give attn_mask or is_causal, not both", kName);
}

/// `a @ b`, where each head of `b` serves a run of the heads of `a`. A run is multiplied as one tall matrix, so that
/// `b` need not be repeated.
Tensor grouped_matmul(In a, In b) {
  const int64_t heads = a.size(-3);
  const int64_t groups = b.size(-3);
  if (heads == groups) return matmul(a, b);
  if (groups == 0 || heads % groups != 0)
    fail<ShapeError>("{}: the query's {} heads are not a multiple of the key's or value's {}", kName, heads, groups);
  const int64_t run = heads / groups;
  const Tensor tall = matmul(a.unflatten(-3, {groups, run}).flatten(-3, -2), b);
  return standalone(tall.unflatten(-2, {run, a.size(-2)}).flatten(-4, -3));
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
  const auto product = options.enable_gqa ? grouped_matmul : matmul;
  // Half-precision scores would overflow, and blur the softmax.
  Tensor scores = product(widened(query), widened(key).mT()) * scale;
  if (options.is_causal) {
    const auto place = [&](int64_t back) { return coordinates(scores.shape(), scores.ndim() - back, scores.device()); };
    scores = where(place(1) <= place(2), scores, -kInfinity);
  }
  const Tensor weights = options.attn_mask.defined() ? masked_softmax(scores, options.attn_mask) : softmax(scores);
  return product(dropout(weights, options.dropout_p), widened(value)).to(query.dtype());
}

}  // namespace plait::nn::functional
