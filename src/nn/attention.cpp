#include <algorithm>
#include <cmath>

#include "nn/dropout.hpp"
#include "nn/masked_softmax.hpp"
#include "primitives/kernels/attention.hpp"
#include "primitives/slabs.hpp"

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
  check_probability(kName, "dropout_p", options.dropout_p);
  if (options.is_causal && options.attn_mask.defined())
    fail<ValueError>("{}: give attn_mask or is_causal, not both", kName);
}

/// The leading dimensions of `x`. With `heads`, its own are groups of that many.
Shape batch_of(In x, std::optional<int64_t> heads) {
  Shape batch = batch_shape(x.shape());
  if (!heads || *heads == batch.back()) return batch;
  if (batch.back() == 0 || *heads % batch.back() != 0)
    fail<ShapeError>("{}: the query's {} heads are not a multiple of the key's or value's {}", kName, *heads,
                     batch.back());
  batch.back() = *heads;
  return batch;
}

void check_attention_mask(In mask, const Shape& scores) {
  if (!mask.is_floating_point()) check_mask(kName, mask);
  if (!broadcasts_to(mask.shape(), scores))
    fail<ShapeError>("{}: a mask of shape {} does not broadcast to the scores' {}", kName, mask.shape(), scores);
}

/// `a @ b`, where each head of `b` serves a run of the heads of `a`. A run is multiplied as one tall matrix, so that
/// `b` need not be repeated.
Tensor grouped_matmul(In a, In b) {
  const int64_t groups = b.size(-3);
  if (a.size(-3) == groups) return matmul(a, b);
  const int64_t run = a.size(-3) / groups;
  const Tensor tall = matmul(a.unflatten(-3, {groups, run}).flatten(-3, -2), b);
  return standalone(tall.unflatten(-2, {run, a.size(-2)}).flatten(-4, -3));
}

enum Role : std::size_t { kQuery, kKey, kValue, kMask };
/// The mask may be undefined.
using Inputs = std::array<Tensor, 4>;

// Slabs are cut from the scores, as `[..., queries, keys, 1]`. These views line the other tensors up with that shape.
int64_t missing_dim(std::size_t role) { return role == kMask ? -1 : role == kQuery ? -2 : -3; }
Tensor lined_up(In x, std::size_t role) { return x.defined() ? x.unsqueeze(missing_dim(role)) : x; }
Tensor restored(In x, std::size_t role) { return x.defined() ? x.squeeze(missing_dim(role)) : x; }
Inputs lined_up(const Inputs& x) {
  return {lined_up(x[kQuery], kQuery), lined_up(x[kKey], kKey), lined_up(x[kValue], kValue), lined_up(x[kMask], kMask)};
}
Inputs restored(std::span<const Tensor> x) {
  return {restored(x[kQuery], kQuery), restored(x[kKey], kKey), restored(x[kValue], kValue), restored(x[kMask], kMask)};
}

/// One call, less its tensors. There are two ways to compute it: the composition, which defines it, and a backend's
/// kernel.
class Attention {
 public:
  Attention(In query, In key, In value, const AttentionOptions& options)
      : scale_(options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))))),
        dropout_p_(options.dropout_p),
        is_causal_(options.is_causal),
        is_grouped_(options.enable_gqa) {
    const auto heads = is_grouped_ ? std::optional(query.size(-3)) : std::nullopt;
    scores_ = broadcast_shapes(kName, batch_of(query, {}), batch_of(key, heads));
    batch_ = broadcast_shapes(kName, scores_, batch_of(value, heads));
    scores_.push_back(query.size(-2));
    scores_.push_back(key.size(-2));
    check_shape(kName, scores_);
    if (options.attn_mask.defined()) check_attention_mask(options.attn_mask, scores_);
  }

  Tensor operator()(const Inputs& x) {
    const bool is_plain = dropout_p_ == 0 && !is_recorded(x[kMask]);
    if (is_plain) {
      if (Tensor y = by_kernel(x); y.defined()) return y;
    }
    if (dropout_p_ > 0) draws_ = default_generator().advance(numel(scores_));
    // Slabs are computed again for the gradient, which the calls that always come here should seldom pay for.
    constexpr int64_t kMostWhole = 1 << 24;
    const Tensor& query = x[kQuery];
    const bool is_empty = query.numel() == 0 || x[kValue].numel() == 0;
    if (!query.device().is_cpu() || is_empty || (!is_plain && numel(scores_) <= kMostWhole))
      return composed(widened_inputs(x), 0, 0).to(query.dtype());
    Shape shape = batch_;
    for (const int64_t size : {query.size(-2), int64_t{1}, x[kValue].size(-1)}) shape.push_back(size);
    const Tensor y = in_slabs(kName, composed_slabs(x), {shape, query.dtype(), Device()}, lined_up(x), formula());
    return standalone(restored(y, kQuery));
  }

 private:
  /// Half-precision scores would overflow, and blur the softmax.
  static Inputs widened_inputs(const Inputs& x) {
    const bool is_bias = x[kMask].defined() && x[kMask].is_floating_point();
    return {widened(x[kQuery]), widened(x[kKey]), widened(x[kValue]), is_bias ? widened(x[kMask]) : x[kMask]};
  }

  /// Of inputs in the working type, whose first query and first score have these numbers.
  Tensor composed(Inputs x, int64_t first_query, int64_t first_score) const {
    const auto product = is_grouped_ ? grouped_matmul : matmul;
    // Keys that no query sees need not even be finite. Dropout draws a number for their scores too.
    if (const int64_t seen = first_query + x[kQuery].size(-2); is_causal_ && dropout_p_ == 0 && seen < x[kKey].size(-2))
      for (const Role role : {kKey, kValue}) x[role] = x[role].narrow(-2, 0, seen);
    const Tensor scores = product(x[kQuery], x[kKey].mT()) * scale_;
    const auto is_past = [&] {
      const auto place = [&](int back) { return coordinates(scores.shape(), scores.ndim() - back, scores.device()); };
      return place(1) <= (first_query == 0 ? place(2) : place(2) + first_query);
    };
    const Tensor mask = is_causal_ ? is_past() : x[kMask];
    Tensor weights = mask.defined() ? masked_softmax(scores, mask) : weights_of_allowed(scores, -1);
    if (dropout_p_ > 0) {
      const Generator generator;
      generator.set_state({draws_.seed, draws_.drawn + first_score});
      weights = drop_elements(weights, dropout_p_, generator);
    }
    const Tensor& values = x[kValue];
    Tensor y = product(weights, values);
    if (!is_causal_ || !values.device().is_cpu() || isfinite(values).all().item<bool>()) return y;
    // A weight of zero does not hide a NaN from the queries before it.
    const Tensor sees_flaw = product(is_past().to(y.dtype()), (~isfinite(values)).to(y.dtype())) > 0;
    return where(sees_flaw, y, product(weights, where(isfinite(values), values, 0)));
  }

  SlabFormula formula() const {
    return [self = *this](const Slab& slab, std::span<const Tensor> parts) {
      int64_t first_score = 0;
      for (std::size_t d = 0; d < slab.whole.size(); ++d) first_score = first_score * slab.whole[d] + slab.first[d];
      return lined_up(self.composed(restored(parts), slab.first[slab.first.size() - 3], first_score), kQuery);
    };
  }

  /// Of scores that have this batch. Heads that share a key or a value go into a slab together, or evenly into several.
  Slabs slabs_of(const Inputs& x, Shape batch, const Dims& dims, double bytes) const {
    const std::size_t heads = batch.size() - 1;
    for (const int64_t size : {x[kQuery].size(-2), x[kKey].size(-2), int64_t{1}}) batch.push_back(size);
    Slabs slabs(batch, dims, bytes, x[kQuery].device());
    if (!is_grouped_ || slabs.is_single()) return slabs;
    int64_t& step = slabs.steps[heads];
    const auto fits = [&](Role role) {
      const int64_t run = batch[heads] / x[role].size(-3);
      return step % run == 0 || run % step == 0;
    };
    while (!fits(kKey) || !fits(kValue)) --step;
    return slabs;
  }

  /// Of the composition: the scores, and with `copies_rows` a copy of each head's operands or of their gradients.
  double temporary_bytes(const Inputs& x, bool copies_rows) const {
    const auto heads = static_cast<double>(numel(batch_));
    const auto rows = static_cast<double>(copies_rows ? x[kQuery].size(-2) + x[kKey].size(-2) : 0);
    return (2 * static_cast<double>(numel(scores_)) +
            heads * rows * static_cast<double>(x[kKey].size(-1) + x[kValue].size(-1))) *
           static_cast<double>(element_size(working_type(x[kQuery].dtype())));
  }

  /// Each is a run of the scores in row-major order, so dropout draws what it would for the whole.
  Slabs composed_slabs(const Inputs& x) const {
    constexpr int64_t kLeastQueries = 64;
    const Shape batch = batch_shape(scores_);
    const bool is_large = temporary_bytes(x, is_half(x[kQuery].dtype())) > Slabs::kMostWhole;
    Slabs slabs =
        slabs_of(x, batch, dims_besides(scores_, dim_bit(batch.size() + 1)), is_large ? temporary_bytes(x, true) : 0);
    int64_t& queries = slabs.steps[batch.size()];
    queries = std::max(queries, std::min(kLeastQueries, x[kQuery].size(-2)));
    return slabs;
  }

  static kernels::Attending arrays_of(const Inputs& x) {
    return {array_of(x[kQuery]), array_of(x[kKey]), array_of(x[kValue]), array_or_null(x[kMask])};
  }

  /// Undefined if there is no kernel, or it met a NaN or an infinity.
  Tensor by_kernel(const Inputs& x) const {
    const bool records = is_recorded(x[kQuery], x[kKey], x[kValue]);
    auto attended = kernels::attend({batch_, scale_, is_causal_}, arrays_of(x), records);
    if (!attended) return {};
    Tensor y = wrap(std::move((*attended)[0]));
    if (!records) return y;
    const std::array saved{x[kQuery], x[kKey], x[kValue], x[kMask], y, wrap(std::move((*attended)[1]))};
    record_many(kName, {&y, 1}, x, saved, [self = *this](autograd::Backward& given) { return self.gradients(given); });
    return y;
  }

  std::vector<Tensor> gradients(const autograd::Backward& given) const {
    const Inputs x{given.saved[kQuery], given.saved[kKey], given.saved[kValue], given.saved[kMask]};
    // A few queries have fewer scores than the keys have elements, and whole products are then quicker.
    const bool is_skinny = x[kQuery].size(-2) <= 4 && x[kKey].size(-2) >= 1024 &&
                           temporary_bytes(x, is_half(x[kQuery].dtype())) <= Slabs::kMostWhole;
    std::vector<Tensor> results;
    if (!is_grad_enabled() && !is_skinny) results = kernel_gradients(x, given);
    if (!results.empty()) return results;
    results = gradients_in_slabs(composed_slabs(x), lined_up(x), given.wanted, lined_up(given.gradients[0], kQuery),
                                 formula());
    for (std::size_t role = 0; role < results.size(); ++role) results[role] = restored(results[role], role);
    return results;
  }

  /// The kernel gives each head its own gradients, in the working type. Those are temporaries if they are then rounded
  /// or summed.
  Slabs kernel_slabs(const Inputs& x) const {
    const auto heads = static_cast<double>(numel(batch_));
    std::array<double, 3> bytes{};
    for (const Role role : {kQuery, kKey, kValue}) {
      const double own = heads * static_cast<double>(x[role].size(-2) * x[role].size(-1));
      if (is_half(x[role].dtype()) || own > static_cast<double>(x[role].numel()))
        bytes[role] = own * static_cast<double>(element_size(working_type(x[role].dtype())));
    }
    const double of_keys = bytes[kKey] + bytes[kValue];
    Dims dims = dims_besides(batch_, 0);
    // Where one length is short, even a single head may be too much, and the other length is cut.
    if (!is_causal_ && std::min(bytes[kQuery], of_keys) <= Slabs::kMostWhole / 2 &&
        std::max(bytes[kQuery], of_keys) > heads * Slabs::kMostWhole / 2) {
      if (is_grouped_) dims.pop_back();
      dims.push_back(std::ssize(batch_) + (of_keys > bytes[kQuery] ? 1 : 0));
    }
    return slabs_of(x, batch_, dims, bytes[kQuery] + of_keys);
  }

  /// None if there is no kernel, or it met a NaN or an infinity.
  std::vector<Tensor> kernel_gradients(const Inputs& x, const autograd::Backward& given) const {
    const Slabs slabs = kernel_slabs(x);
    const std::array by_query{given.saved[x.size()], given.saved[x.size() + 1], given.gradients[0]};
    if (slabs.is_single()) return slab_gradients(x, by_query, given.wanted);
    const Inputs all = lined_up(x);
    std::array<std::optional<Mosaic>, 3> mosaics;
    for (const Role role : {kQuery, kKey, kValue})
      if (given.wanted[role])
        mosaics[role].emplace(slabs, Blueprint{all[role].shape(), x[role].dtype(), x[role].device()});
    for (int64_t i = 0; i < slabs.count(); ++i) {
      const Slab slab = slabs[i];
      Inputs parts;
      std::ranges::transform(all, parts.begin(), [&](In input) { return slab.of(input); });
      std::array<Tensor, 3> rows;
      std::ranges::transform(by_query, rows.begin(),
                             [&](In t) { return restored(slab.of(lined_up(t, kQuery)), kQuery); });
      const std::vector<Tensor> pieces = slab_gradients(restored(parts), rows, given.wanted);
      if (pieces.empty()) return {};
      for (const Role role : {kQuery, kKey, kValue})
        if (mosaics[role]) mosaics[role]->add(slab, lined_up(pieces[role], role));
    }
    std::vector<Tensor> results(x.size());
    for (const Role role : {kQuery, kKey, kValue})
      if (mosaics[role]) results[role] = restored(mosaics[role]->finish(), role);
    return results;
  }

  /// `by_query` holds the result, its normalizers and its gradient.
  std::vector<Tensor> slab_gradients(const Inputs& x, const std::array<Tensor, 3>& by_query,
                                     std::span<const bool> wanted) const {
    const Shape batch = batch_shape(by_query[0].shape());
    auto gradients = kernels::attention_gradients({batch, scale_, is_causal_}, arrays_of(x), array_of(by_query[0]),
                                                  array_of(by_query[1]), array_of(by_query[2]));
    if (!gradients) return {};
    std::vector<Tensor> results(x.size());
    for (const Role role : {kQuery, kKey, kValue}) {
      if (!wanted[role]) continue;
      Tensor result = wrap(std::move((*gradients)[role]));
      if (is_grouped_ && result.size(-3) != x[role].size(-3))
        result = result.unflatten(-3, {x[role].size(-3), -1}).sum(-3);
      results[role] = summed_to(result, x[role].shape());
    }
    return results;
  }

  static Tensor summed_to(In x, const Shape& shape) {
    if (x.shape() == shape) return x;
    const int64_t lead = x.ndim() - std::ssize(shape);
    Dims dims;
    for (int64_t d = 0; d < x.ndim(); ++d)
      if (x.size(d) != (d < lead ? 1 : shape[d - lead])) dims.push_back(d);
    return (dims.empty() ? x : x.sum(dims)).view(shape);
  }

  double scale_, dropout_p_;
  bool is_causal_, is_grouped_;
  Shape batch_, scores_;
  /// Where dropout's random numbers start.
  Generator::State draws_{};
};

}  // namespace

Tensor scaled_dot_product_attention(In query, In key, In value, const AttentionOptions& options) {
  if (is_autocasting()) return autocast(kLower, scaled_dot_product_attention, query, key, value, options);
  check_inputs(query, key, value, options);
  Tensor mask = options.attn_mask;
  if (mask.defined() && mask.is_floating_point() && mask.dtype() != query.dtype() && mask.dtype() != float32)
    mask = mask.to(working_type(query.dtype()));
  return Attention(query, key, value, options)({query, key, value, mask});
}

}  // namespace plait::nn::functional
