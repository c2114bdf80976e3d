#include "fusion/attention.hpp"

#include <cmath>

#include "nn/dropout.hpp"
#include "nn/masked_softmax.hpp"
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

/// One call, less its tensors. There are three ways to compute it: the composition, which defines it; the composition
/// on a block of queries at a time, to save memory; and the CPU's kernel.
class Attention {
 public:
  enum Role : std::size_t { kQuery, kKey, kValue, kMask };
  /// In the working type, except for a mask that is bool or undefined.
  using Inputs = std::array<Tensor, 4>;

  Attention(In query, In key, In value, const AttentionOptions& options)
      : scale_(options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))))),
        dropout_p_(options.dropout_p),
        is_causal_(options.is_causal),
        is_grouped_(options.enable_gqa) {
    const auto heads = is_grouped_ ? std::optional(query.size(-3)) : std::nullopt;
    Shape scores = broadcast_shapes(kName, batch_of(query, {}), batch_of(key, heads));
    batch_ = broadcast_shapes(kName, scores, batch_of(value, heads));
    scores.push_back(query.size(-2));
    scores.push_back(key.size(-2));
    check_shape(kName, scores);
    if (options.attn_mask.defined()) check_attention_mask(options.attn_mask, scores);
    score_count_ = numel(scores);
  }

  Tensor operator()(const Inputs& x) {
    if (suits_kernel(x)) {
      if (Tensor y = by_kernel(x); y.defined()) return y;
    }
    return block_size(x) < x[kQuery].size(-2) ? by_blocks(x) : composed(x, 0, default_generator());
  }

 private:
  /// Of the queries from number `first`.
  Tensor composed(const Inputs& x, int64_t first, const Generator& generator) const {
    const auto product = is_grouped_ ? grouped_matmul : matmul;
    Tensor scores = product(x[kQuery], x[kKey].mT()) * scale_;
    if (is_causal_) {
      const auto place = [&](int back) { return coordinates(scores.shape(), scores.ndim() - back, scores.device()); };
      scores = where(place(1) <= (first == 0 ? place(2) : place(2) + first), scores, -kInfinity);
    }
    const Tensor weights = x[kMask].defined() ? masked_softmax(scores, x[kMask]) : softmax(scores);
    return product(drop_elements(weights, dropout_p_, generator), x[kValue]);
  }

  /// How many queries the composition takes at a time. Blocks are computed again for the gradient, so only scores that
  /// would take much memory are split.
  int64_t block_size(const Inputs& x) const {
    constexpr int64_t kMostWhole = 1 << 24, kScoresInBlock = 1 << 20, kLeastQueries = 64;
    const int64_t queries = x[kQuery].size(-2);
    if (score_count_ <= kMostWhole || !x[kQuery].device().is_cpu()) return queries;
    return std::max(kScoresInBlock / (score_count_ / queries), kLeastQueries);
  }

  static bool follows_queries(const Inputs& x, std::size_t role) {
    return role == kQuery || (role == kMask && x[kMask].defined() && x[kMask].ndim() >= 2 && x[kMask].size(-2) > 1);
  }

  /// Calls `f(block, first, generator)` for each block. The same numbers are drawn every time.
  template <class F>
  void for_each_block(const Inputs& x, const F& f) const {
    const Generator generator;
    generator.set_state(draws_);
    const int64_t queries = x[kQuery].size(-2), size = block_size(x);
    for (int64_t first = 0; first < queries; first += size) {
      Inputs block = x;
      for (const Role role : {kQuery, kMask})
        if (follows_queries(x, role)) block[role] = x[role].narrow(-2, first, std::min(size, queries - first));
      f(block, first, generator);
    }
  }

  Tensor by_blocks(const Inputs& x) {
    if (dropout_p_ > 0) draws_ = default_generator().advance(score_count_);
    Tensor y = unrecorded([&] {
      std::vector<Tensor> pieces;
      for_each_block(x, [&](const Inputs& block, int64_t first, const Generator& generator) {
        pieces.push_back(composed(block, first, generator));
      });
      return cat(pieces, -2);
    });
    record_many(kName, {&y, 1}, x, x, [self = *this](autograd::Backward& given) { return self.recomputed(given); });
    return y;
  }

  static Inputs inputs_of(const autograd::Backward& given) {
    return {given.saved[kQuery], given.saved[kKey], given.saved[kValue], given.saved[kMask]};
  }

  /// The gradients of the composition.
  std::vector<Tensor> recomputed(const autograd::Backward& given) const {
    const Inputs x = inputs_of(given);
    const bool keeps_history = is_grad_enabled();
    std::array<std::vector<Tensor>, std::tuple_size_v<Inputs>> pieces;
    for_each_block(x, [&](Inputs& block, int64_t first, const Generator& generator) {
      std::vector<Tensor> targets;
      for (std::size_t role = 0; role < x.size(); ++role) {
        if (!given.wanted[role]) continue;
        // Each is a tensor of its own, since one input may be another or be made from it.
        block[role] = keeps_history ? block[role].clone() : block[role].detach().requires_grad_();
        targets.push_back(block[role]);
      }
      const Tensor y = [&] {
        const EnableGrad guard;
        return composed(block, first, generator);
      }();
      const std::vector<Tensor> gradients = autograd::grad(
          {y}, targets,
          {.grad_outputs = {given.gradients[0].narrow(-2, first, y.size(-2))}, .create_graph = keeps_history});
      auto gradient = gradients.begin();
      for (std::size_t role = 0; role < x.size(); ++role) {
        if (!given.wanted[role]) continue;
        if (first == 0 || follows_queries(x, role)) {
          pieces[role].push_back(*gradient++);
        } else {
          pieces[role][0] = keeps_history ? pieces[role][0] + *gradient++ : pieces[role][0].add_(*gradient++);
        }
      }
    });
    std::vector<Tensor> results(x.size());
    for (std::size_t role = 0; role < x.size(); ++role)
      if (given.wanted[role]) results[role] = pieces[role].size() == 1 ? pieces[role][0] : cat(pieces[role], -2);
    return results;
  }

  bool suits_kernel(const Inputs& x) const {
    const auto suits = [](In input) { return input.device().is_cpu() && input.numel() > 0; };
    return x[kQuery].dtype() == float32 && dropout_p_ == 0 && suits(x[kQuery]) && suits(x[kKey]) && suits(x[kValue]) &&
           (!x[kMask].defined() || (suits(x[kMask]) && !is_recorded(x[kMask])));
  }

  fusion::Attention describe(const Inputs& x) const {
    const Array* const mask = array_or_null(x[kMask]);
    return {array_of(x[kQuery]), array_of(x[kKey]), array_of(x[kValue]), mask, batch_, scale_, is_causal_};
  }

  /// Undefined if the kernel met a NaN or an infinity.
  Tensor by_kernel(const Inputs& x) const {
    const bool records = is_recorded(x[kQuery], x[kKey], x[kValue]);
    std::optional<fusion::Attended> attended = fusion::attend(describe(x), records);
    if (!attended) return {};
    Tensor y = wrap(std::move(attended->out));
    if (!records) return y;
    const std::array saved{x[kQuery], x[kKey], x[kValue], x[kMask], y, wrap(std::move(attended->normalizers))};
    record_many(kName, {&y, 1}, x, saved,
                [self = *this](autograd::Backward& given) { return self.kernel_gradients(given); });
    return y;
  }

  std::vector<Tensor> kernel_gradients(const autograd::Backward& given) const {
    const Inputs x = inputs_of(given);
    // A few queries have fewer scores than the keys have elements, and whole products are then quicker.
    const bool is_skinny = x[kQuery].size(-2) <= 4 && x[kKey].size(-2) >= 1024;
    if (is_grad_enabled() || is_skinny) return recomputed(given);
    const fusion::Attended attended{array_of(given.saved[x.size()]), array_of(given.saved[x.size() + 1])};
    auto gradients = fusion::attention_gradients(describe(x), attended, array_of(given.gradients[0]));
    if (!gradients) return recomputed(given);
    std::vector<Tensor> results(x.size());
    for (const Role role : {kQuery, kKey, kValue}) {
      Tensor& result = results[role] = wrap(std::move((*gradients)[role]));
      if (is_grouped_ && given.wanted[role] && result.size(-3) != x[role].size(-3))
        result = result.unflatten(-3, {x[role].size(-3), -1}).sum(-3);
    }
    return results;
  }

  double scale_, dropout_p_;
  bool is_causal_, is_grouped_;
  Shape batch_;
  int64_t score_count_;
  /// Where the blocks' random numbers start.
  Generator::State draws_;
};

}  // namespace

Tensor scaled_dot_product_attention(In query, In key, In value, const AttentionOptions& options) {
  check_inputs(query, key, value, options);
  const Tensor& mask = options.attn_mask;
  const bool is_bias = mask.defined() && mask.is_floating_point();
  // Half-precision scores would overflow, and blur the softmax.
  return Attention(query, key, value, options)(
             {widened(query), widened(key), widened(value), is_bias ? mask.to(working_type(query.dtype())) : mask})
      .to(query.dtype());
}

}  // namespace plait::nn::functional
