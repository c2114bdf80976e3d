#include <cmath>

#include <plait/nn/activation.hpp>
#include <plait/nn/attention.hpp>
#include <plait/nn/init.hpp>
#include <plait/nn/multihead_attention.hpp>
#include <plait/nn/padding.hpp>

#include "nn/quantized_weights.hpp"
#include "nn/shared.hpp"
#include "primitives/common.hpp"
#include "primitives/layers/softmax.hpp"

namespace plait::nn {
namespace {

constexpr const char* kModule = "MultiheadAttention";

bool is_stacked(int64_t width, const MultiheadAttentionOptions& options) {
  return options.kdim.value_or(width) == width && options.vdim.value_or(width) == width;
}

/// The rows of the three projections together. It is the constructor's first step, and so makes its checks.
int64_t stacked_rows(int64_t width, int64_t heads) {
  check_shape(kModule, {3, width});
  if (heads < 1 || width < 1 || width % heads != 0)
    fail<ValueError>("{}: an embed_dim of {} does not divide into {} heads", kModule, width, heads);
  return 3 * width;
}

Tensor xavier(bool wanted, const Shape& shape, const MultiheadAttentionOptions& options,
              decltype(init::xavier_uniform_)& fill = init::xavier_uniform_) {
  return wanted ? fill(empty(shape, {options.dtype, options.device}), 1, {}) : Tensor();
}

/// Of inputs that are `[batch, length, width]`.
std::array<Tensor, 3> project(const AttentionHeads& heads, In query, In key, In value, bool is_self_attention) {
  if (heads.in_proj_weight.defined() && is_self_attention) {
    const std::vector<Tensor> parts = functional::linear(query, heads.in_proj_weight, heads.in_proj_bias).chunk(3, -1);
    return {parts[0], parts[1], parts[2]};
  }
  const std::vector<Tensor> weights = heads.in_proj_weight.defined()
                                          ? heads.in_proj_weight.chunk(3)
                                          : std::vector{heads.q_proj_weight, heads.k_proj_weight, heads.v_proj_weight};
  const std::vector<Tensor> biases =
      heads.in_proj_bias.defined() ? heads.in_proj_bias.chunk(3) : std::vector<Tensor>(3);
  return {functional::linear(query, weights[0], biases[0]), functional::linear(key, weights[1], biases[1]),
          functional::linear(value, weights[2], biases[2])};
}

/// What to add to the scores of `[batch, heads, queries, keys]`; undefined for nothing.
Tensor score_offsets(const Shape& scores, In like, bool is_batched, const AttendOptions& options, bool spell_causal) {
  const auto [batch, heads, queries, keys] = std::array{scores[0], scores[1], scores[2], scores[3]};
  Tensor total;
  const auto add_mask = [&](In mask) {
    const Tensor offsets = additive_mask(mask, like);
    total = total.defined() ? total + offsets : offsets;
  };
  if (In mask = options.attn_mask; mask.defined()) {
    const Shape shared{queries, keys};
    const Shape each{batch * heads, queries, keys};
    if (mask.shape() != shared && mask.shape() != each)
      fail<ShapeError>("{}: attn_mask must have shape {} or {}, not {}", kModule, shared, each, mask.shape());
    add_mask(mask.ndim() == 2 ? mask : mask.reshape(scores));
  }
  if (In mask = options.key_padding_mask; mask.defined()) {
    const Shape wanted = is_batched ? Shape{batch, keys} : Shape{keys};
    if (mask.shape() != wanted)
      fail<ShapeError>("{}: key_padding_mask must have shape {}, not {}", kModule, wanted, mask.shape());
    add_mask(mask.reshape({batch, 1, 1, keys}));
  }
  if (options.is_causal && !options.attn_mask.defined() && (spell_causal || total.defined()))
    add_mask(ones({queries, keys}, {bool_, like.device()}).triu(1));
  return total;
}

/// In float32 or wider under autocast too, since the product may overflow float16 before it is scaled.
Tensor wide_scores(In q, In k) {
  const NoAutocast no_autocast;
  return matmul(widened(q), widened(k).mT()) / std::sqrt(static_cast<double>(q.size(-1)));
}

void check_heads(const AttentionHeads& heads, int64_t width) {
  const int64_t rows = stacked_rows(width, heads.num_heads);
  const auto check = [](const char* name, In weight, int64_t wanted) {
    if (!weight.defined() || weight.ndim() != 2 || weight.size(0) != wanted)
      fail<ShapeError>("{}: {} must be a matrix of {} rows", kModule, name, wanted);
  };
  if (heads.in_proj_weight.defined()) {
    check("in_proj_weight", heads.in_proj_weight, rows);
  } else {
    check("q_proj_weight", heads.q_proj_weight, width);
    check("k_proj_weight", heads.k_proj_weight, width);
    check("v_proj_weight", heads.v_proj_weight, width);
  }
  if (heads.in_proj_bias.defined() && heads.in_proj_bias.shape() != Shape{rows})
    fail<ShapeError>("{}: in_proj_bias must have {} elements, not shape {}", kModule, rows, heads.in_proj_bias.shape());
  if (heads.bias_k.defined() != heads.bias_v.defined()) fail<ValueError>("{}: bias_k and bias_v go together", kModule);
  if (heads.bias_k.defined() && (heads.static_k.defined() || heads.static_v.defined()))
    fail<ValueError>("{}: bias_k and bias_v cannot be appended to static keys or values", kModule);
}

/// Static keys or values as `[batch, length, width]`, like the queries `q`.
Tensor heads_side_by_side(In given, In q, int64_t heads) {
  if (given.ndim() != 3 || given.size(0) != q.size(0) * heads || given.size(2) != q.size(2) / heads)
    fail<ShapeError>("{}: static keys and values must be [{}, keys, {}], not {}", kModule, q.size(0) * heads,
                     q.size(2) / heads, given.shape());
  return given.unflatten(0, {q.size(0), heads}).transpose(1, 2).flatten(2);
}

}  // namespace

Tensor additive_mask(In mask, In like) {
  if (mask.is_floating_point()) return mask.to(like.dtype());
  check_mask(kModule, mask);
  return where(mask, -kInfinity, like.new_zeros({}));
}

Attended functional::multi_head_attention_forward(In query, In key, In value, const AttentionHeads& heads,
                                                  const AttendOptions& options) {
  const bool is_batched = query.ndim() == 3;
  if ((!is_batched && query.ndim() != 2) || key.ndim() != query.ndim() || value.ndim() != query.ndim())
    fail<DimensionError>("{}: query {}, key {} and value {} must all have 3 dimensions, or all 2", kModule,
                         query.shape(), key.shape(), value.shape());
  check_heads(heads, query.size(-1));
  // Projecting before transposing keeps the products on dense rows.
  auto [q, k, v] = project(heads, query, key, value, query.is_same(key) && key.is_same(value));
  for (Tensor* x : {&q, &k, &v}) *x = !is_batched ? x->unsqueeze(0) : heads.batch_first ? *x : x->transpose(0, 1);
  if (heads.static_k.defined()) k = heads_side_by_side(heads.static_k, q, heads.num_heads);
  if (heads.static_v.defined()) v = heads_side_by_side(heads.static_v, q, heads.num_heads);
  if (k.shape() != v.shape() || k.size(0) != q.size(0))
    fail<ShapeError>("{}: the batches or lengths of query {}, key {} and value {} do not fit", kModule, query.shape(),
                     key.shape(), value.shape());

  const int64_t keys = k.size(1);
  const auto append = [&](Tensor& x, In row) { x = cat({x, row.expand({x.size(0), 1, x.size(2)})}, 1); };
  if (heads.bias_k.defined()) append(k, heads.bias_k), append(v, heads.bias_v);
  if (heads.add_zero_attn) append(k, k.new_zeros({})), append(v, v.new_zeros({}));
  const int64_t appended = k.size(1) - keys;
  // Beside a mask, `is_causal` is a hint that the mask is the causal one. PyTorch takes it in just this case.
  const bool takes_hint =
      options.is_causal && options.attn_mask.defined() && !options.key_padding_mask.defined() && !options.need_weights;
  Tensor offsets = takes_hint ? Tensor()
                              : score_offsets({q.size(0), heads.num_heads, q.size(1), keys}, q, is_batched, options,
                                              options.need_weights || appended > 0);
  if (offsets.defined() && appended > 0) offsets = functional::pad(offsets, {0, appended});
  for (Tensor* x : {&q, &k, &v}) *x = x->unflatten(2, {heads.num_heads, x->size(2) / heads.num_heads}).transpose(1, 2);

  Tensor mixed;
  Tensor weights;
  if (options.need_weights) {
    const Tensor scores = wide_scores(q, k);
    weights = offsets.defined() ? masked_softmax(scores, offsets) : softmax(scores);
    weights = functional::dropout(weights, heads.dropout).to(Autocaster(kSingleOnGpu).dtype_for(q));
    mixed = matmul(weights, v);
    if (options.average_attn_weights) weights = weights.mean(1);
    if (!is_batched) weights = standalone(weights.squeeze(0));
  } else {
    mixed = functional::scaled_dot_product_attention(q, k, v,
                                                     {offsets, heads.dropout, options.is_causal && !offsets.defined()});
  }
  mixed = mixed.transpose(1, 2);
  mixed = !is_batched ? mixed.squeeze(0) : heads.batch_first ? mixed : mixed.transpose(0, 1);
  return {functional::linear(mixed.flatten(-2), heads.out_proj_weight, heads.out_proj_bias), weights};
}

MultiheadAttention::MultiheadAttention(int64_t width, int64_t num_heads, const MultiheadAttentionOptions& options)
    : in_proj_weight(register_parameter(
          "in_proj_weight", xavier(is_stacked(width, options), {stacked_rows(width, num_heads), width}, options))),
      q_proj_weight(register_parameter("q_proj_weight", xavier(!is_stacked(width, options), {width, width}, options))),
      k_proj_weight(register_parameter(
          "k_proj_weight", xavier(!is_stacked(width, options), {width, options.kdim.value_or(width)}, options))),
      v_proj_weight(register_parameter(
          "v_proj_weight", xavier(!is_stacked(width, options), {width, options.vdim.value_or(width)}, options))),
      in_proj_bias(register_parameter("in_proj_bias",
                                      options.bias ? zeros({3 * width}, {options.dtype, options.device}) : Tensor())),
      bias_k(register_parameter("bias_k", xavier(options.add_bias_kv, {1, 1, width}, options, init::xavier_normal_))),
      bias_v(register_parameter("bias_v", xavier(options.add_bias_kv, {1, 1, width}, options, init::xavier_normal_))),
      out_proj(register_module("out_proj", Linear(width, width, {options.bias, options.dtype, options.device}))),
      heads_(num_heads),
      options_(options) {
  if (options.bias) init::zeros_(out_proj.bias);
  for (const Tensor* weight : {&in_proj_weight, &q_proj_weight, &k_proj_weight, &v_proj_weight})
    detail::allow_quantized(*this, *weight);
}

Attended MultiheadAttention::forward(In query, In key, In value, const AttendOptions& options) const {
  check_parameters();
  detail::ModuleState::of(out_proj).check_parameters();
  return functional::multi_head_attention_forward(
      query, key, value,
      {in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias, bias_k, bias_v, out_proj.weight,
       out_proj.bias, heads_, is_training() ? options_.dropout : 0, options_.add_zero_attn, options_.batch_first},
      options);
}

}  // namespace plait::nn
