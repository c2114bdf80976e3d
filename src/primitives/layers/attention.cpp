#include "primitives/layers/attention.hpp"

#include <algorithm>

#include "autograd/accumulate.hpp"
#include "ir/descriptors/attention.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/layers/dropout.hpp"
#include "primitives/layers/softmax.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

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
using Attended = std::array<Tensor, 4>;

// Slabs are cut from the scores, as `[..., queries, keys, 1]`. These views line the other tensors up with that shape.
int64_t missing_dim(std::size_t role) { return role == kMask ? -1 : role == kQuery ? -2 : -3; }
Tensor lined_up(In x, std::size_t role) { return x.defined() ? x.unsqueeze(missing_dim(role)) : x; }
Tensor restored(In x, std::size_t role) { return x.defined() ? x.squeeze(missing_dim(role)) : x; }
Attended lined_up(const Attended& x) {
  return {lined_up(x[kQuery], kQuery), lined_up(x[kKey], kKey), lined_up(x[kValue], kValue), lined_up(x[kMask], kMask)};
}
Attended restored(std::span<const Tensor> x) {
  return {restored(x[kQuery], kQuery), restored(x[kKey], kKey), restored(x[kValue], kValue), restored(x[kMask], kMask)};
}

/// One call, less its tensors, with the composition that defines it.
struct AttentionCall : AttentionSettings {
  std::optional<DropoutMask> dropout = {};

  /// With the derivatives of its parts.
  Tensor whole(const Attended& x) const { return composed(widened_inputs(x), 0, 0).to(x[kQuery].dtype()); }

  /// With derivatives that compute each slab again.
  Tensor by_slabs(const Attended& x) const {
    const Tensor& query = x[kQuery];
    if (!query.device().is_cpu() || query.numel() == 0 || x[kValue].numel() == 0) return whole(x);
    const Shape shape = followed_by(batch, {query.size(-2), 1, x[kValue].size(-1)});
    const Tensor y = in_slabs(kAttention, composed_slabs(x), {shape, query.dtype(), Device()}, lined_up(x), formula());
    return standalone(restored(y, kQuery));
  }

  /// Half-precision scores would overflow, and blur the softmax.
  static Attended widened_inputs(const Attended& x) {
    const bool is_bias = x[kMask].defined() && x[kMask].is_floating_point();
    return {widened(x[kQuery]), widened(x[kKey]), widened(x[kValue]), is_bias ? widened(x[kMask]) : x[kMask]};
  }

  /// Of inputs in the working type, whose first query and first score have these numbers.
  Tensor composed(Attended x, int64_t first_query, int64_t first_score) const {
    const auto product = is_grouped ? grouped_matmul : matmul;
    // Keys that no query sees need not even be finite. Dropout draws a number for their scores too.
    if (const int64_t seen = first_query + x[kQuery].size(-2); is_causal && !dropout && seen < x[kKey].size(-2))
      for (const Role role : {kKey, kValue}) x[role] = x[role].narrow(-2, 0, seen);
    const Tensor logits = product(x[kQuery], x[kKey].mT()) * scale;
    const auto is_past = [&] {
      const auto place = [&](int back) { return coordinates(logits.shape(), logits.ndim() - back, logits.device()); };
      return place(1) <= (first_query == 0 ? place(2) : place(2) + first_query);
    };
    Tensor weights = masked_softmax(logits, is_causal ? is_past() : x[kMask]);
    if (dropout) weights = (*dropout)(weights, first_score);
    const Tensor& values = x[kValue];
    Tensor y = product(weights, values);
    if (!is_causal || !values.device().is_cpu() || holds_everywhere(isfinite(values))) return y;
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

  /// Of scores that have this `shape` before their own two dimensions. Heads that share a key or a value go into a slab
  /// together, or evenly into several.
  Slabs slabs_of(const Attended& x, const Shape& shape, const Dims& dims, double bytes) const {
    const std::size_t heads = shape.size() - 1;
    Slabs slabs(followed_by(shape, {x[kQuery].size(-2), x[kKey].size(-2), 1}), dims, bytes, x[kQuery].device());
    if (!is_grouped || slabs.is_single()) return slabs;
    int64_t& step = slabs.steps[heads];
    const auto fits = [&](Role role) {
      const int64_t run = shape[heads] / x[role].size(-3);
      return step % run == 0 || run % step == 0;
    };
    while (!fits(kKey) || !fits(kValue)) --step;
    return slabs;
  }

  /// Of the composition: the scores, and with `copies_rows` a copy of each head's operands or of their gradients.
  double temporary_bytes(const Attended& x, bool copies_rows) const {
    const auto heads = static_cast<double>(numel(batch));
    const auto rows = static_cast<double>(copies_rows ? x[kQuery].size(-2) + x[kKey].size(-2) : 0);
    return (2 * static_cast<double>(numel(scores)) +
            heads * rows * static_cast<double>(x[kKey].size(-1) + x[kValue].size(-1))) *
           static_cast<double>(element_size(working_type(x[kQuery].dtype())));
  }

  /// Each is a run of the scores in row-major order, so dropout draws what it would for the whole.
  Slabs composed_slabs(const Attended& x) const {
    constexpr int64_t kLeastQueries = 64;
    const Shape leading = batch_shape(scores);
    const bool is_large = temporary_bytes(x, is_half(x[kQuery].dtype())) > Slabs::kMostWhole;
    Slabs slabs = slabs_of(x, leading, dims_besides(scores, dim_bit(leading.size() + 1)),
                           is_large ? temporary_bytes(x, true) : 0);
    int64_t& queries = slabs.steps[leading.size()];
    queries = std::max(queries, std::min(kLeastQueries, x[kQuery].size(-2)));
    return slabs;
  }

  /// The call that has the examples as the first dimension of its batch, and its inputs.
  std::pair<AttentionCall, Attended> of_all(const Batcher& examples, Attended x) const {
    AttentionCall all = *this;
    const std::size_t rank = batch.size() + 2;
    while (all.scores.size() < rank) all.scores.insert_at(0, 1);
    for (Shape* shape : {&all.batch, &all.scores}) shape->insert_at(0, examples.size());
    // Those that are shared are repeated too, since each example has a gradient of its own for them.
    for (const Role role : {kQuery, kKey, kValue})
      for (x[role] = examples.leading(x[role]); x[role].shape().size() <= rank;) x[role] = x[role].unsqueeze(1);
    x[kMask] = examples.aligned(x[kMask], rank);
    return {all, x};
  }
};

kernels::Work attention_work(const Shape& batch, const Attended& x) {
  const double scores = static_cast<double>(numel(batch)) * x[kQuery].size(-2) * x[kKey].size(-2);
  return {scores * (x[kKey].size(-1) + x[kValue].size(-1)) / kernels::kMultiplicationsPerElement, kAttention};
}

/// Those that are `wanted` of the gradients of the inputs of an Attention.
struct AttentionGradient {
  /// The result, its normalizers if a kernel gave it, and its gradient.
  using ByQuery = std::array<Tensor, 3>;

  const AttentionCall& call;
  std::span<const bool> wanted;

  std::optional<Attended> kernel(const Attended& x, const ByQuery& by_query) const {
    // A few queries have fewer scores than the keys have elements, and whole products are then quicker.
    const bool is_skinny = x[kQuery].size(-2) <= 4 && x[kKey].size(-2) >= 1024 &&
                           call.temporary_bytes(x, is_half(x[kQuery].dtype())) <= Slabs::kMostWhole;
    if (is_skinny || !by_query[1].defined()) return {};
    const Slabs slabs = kernel_slabs(x);
    if (slabs.is_single()) return of_slab(x, by_query);
    const Attended all = lined_up(x);
    std::array<std::optional<Mosaic>, 3> mosaics;
    for (const Role role : {kQuery, kKey, kValue})
      if (wanted[role]) mosaics[role].emplace(slabs, Blueprint{all[role].shape(), x[role].dtype(), x[role].device()});
    for (int64_t i = 0; i < slabs.count(); ++i) {
      const Slab slab = slabs[i];
      Attended parts;
      std::ranges::transform(all, parts.begin(), [&](In input) { return slab.of(input); });
      ByQuery rows;
      std::ranges::transform(by_query, rows.begin(),
                             [&](In t) { return restored(slab.of(lined_up(t, kQuery)), kQuery); });
      const std::optional<Attended> pieces = of_slab(restored(parts), rows);
      if (!pieces) return {};
      for (const Role role : {kQuery, kKey, kValue})
        if (mosaics[role]) mosaics[role]->add(slab, lined_up((*pieces)[role], role));
    }
    Attended results;
    for (const Role role : {kQuery, kKey, kValue})
      if (mosaics[role]) results[role] = restored(mosaics[role]->finish(), role);
    return results;
  }

  Attended twin(const Attended& x, const ByQuery& by_query) const {
    return restored(
        gradients_in_slabs(call.composed_slabs(x), lined_up(x), wanted, lined_up(by_query[2], kQuery), call.formula()));
  }

  Attended batched(const Batcher& batch, const Attended& x, ByQuery by_query) const {
    const auto [all, inputs] = call.of_all(batch, x);
    for (Tensor& rows : by_query) rows = batch.leading(rows);
    Attended results = compute(AttentionGradient{all, wanted}, inputs, by_query);
    for (const Role role : {kQuery, kKey, kValue})
      if (wanted[role]) results[role] = results[role].flatten(0, results[role].ndim() - x[role].ndim() - 1);
    return results;
  }

  /// The kernel gives each head its own gradients, in the working type. Those are temporaries if they are then rounded
  /// or summed.
  Slabs kernel_slabs(const Attended& x) const {
    const auto heads = static_cast<double>(numel(call.batch));
    std::array<double, 3> bytes{};
    for (const Role role : {kQuery, kKey, kValue}) {
      const double own = heads * static_cast<double>(x[role].size(-2) * x[role].size(-1));
      if (is_half(x[role].dtype()) || own > static_cast<double>(x[role].numel()))
        bytes[role] = own * static_cast<double>(element_size(working_type(x[role].dtype())));
    }
    const double of_keys = bytes[kKey] + bytes[kValue];
    Dims dims = dims_besides(call.batch, 0);
    // Where one length is short, even a single head may be too much, and the other length is cut.
    if (!call.is_causal && std::min(bytes[kQuery], of_keys) <= Slabs::kMostWhole / 2 &&
        std::max(bytes[kQuery], of_keys) > heads * Slabs::kMostWhole / 2) {
      if (call.is_grouped) dims.pop_back();
      dims.push_back(std::ssize(call.batch) + (of_keys > bytes[kQuery] ? 1 : 0));
    }
    return call.slabs_of(x, call.batch, dims, bytes[kQuery] + of_keys);
  }

  /// Nothing if there is no kernel, or it met a NaN or an infinity.
  std::optional<Attended> of_slab(const Attended& x, const ByQuery& by_query) const {
    const Shape batch = batch_shape(by_query[0].shape());
    const auto for_each_head = [&](In t) {
      return ir::Result{followed_by(batch, {t.size(-2), t.size(-1)}), compute_type(t.dtype())};
    };
    auto found = kernels::ask(ir::AttentionGradient{{batch, call.scale, call.is_causal}},
                              {&array_of(x[kQuery]), &array_of(x[kKey]), &array_of(x[kValue]), array_or_null(x[kMask]),
                               &array_of(by_query[0]), &array_of(by_query[1]), &array_of(by_query[2])})
                     .results<3>({for_each_head(x[kQuery]), for_each_head(x[kKey]), for_each_head(x[kValue])},
                                 attention_work(batch, x));
    if (!found) return {};
    Attended results;
    for (const Role role : {kQuery, kKey, kValue}) {
      if (!wanted[role]) continue;
      Tensor result = wrap(std::move((*found)[role]));
      if (call.is_grouped && result.size(-3) != x[role].size(-3))
        result = result.unflatten(-3, {x[role].size(-3), -1}).sum(-3);
      results[role] = autograd::summed_to(result, x[role].shape());
    }
    return results;
  }
};

/// Without dropout, and with no derivative of the mask. It gives the result, and a kernel's normalizers if it keeps
/// them.
struct Attention {
  using Results = std::array<Tensor, 2>;

  const AttentionCall& call;
  bool keeps_normalizers;

  /// It looks only at one example.
  auto ask(const Attended& x) const {
    return kernels::ask(ir::Attention{{call.batch, call.scale, call.is_causal}, keeps_normalizers},
                        {&example_of(x[kQuery]), &example_of(x[kKey]), &example_of(x[kValue]),
                         x[kMask].defined() ? &example_of(x[kMask]) : nullptr});
  }

  /// It also gives nothing if it meets a NaN or an infinity.
  std::optional<Results> kernel(const Attended& x) const {
    const DType dtype = x[kQuery].dtype();
    const int64_t queries = x[kQuery].size(-2);
    return wrap_found(ask(x).results<2>({{{followed_by(call.batch, {queries, x[kValue].size(-1)}), dtype},
                                          {followed_by(call.batch, {queries, 2}), compute_type(dtype)}}},
                                        attention_work(call.batch, x)));
  }

  Results twin(const Attended& x) const { return {call.by_slabs(x), Tensor()}; }

  Results batched(const Batcher& batch, const Attended& x) const {
    const auto [all, inputs] = call.of_all(batch, x);
    return compute(Attention{all, keeps_normalizers}, inputs);
  }

  void derive(const Results& y, const Attended& x) const {
    const auto gradients = [call = call](autograd::Backward& given) {
      const std::vector<Tensor>& saved = given.saved;
      Attended found = plait::apply(AttentionGradient{call, given.wanted},
                                    Attended{saved[kQuery], saved[kKey], saved[kValue], saved[kMask]},
                                    std::array{saved[kMask + 1], saved[kMask + 2], given.gradients[0]});
      return std::vector(std::move_iterator(found.begin()), std::move_iterator(found.end()));
    };
    record_many(kAttention, {y.data(), 1}, x, std::array{x[kQuery], x[kKey], x[kValue], x[kMask], y[0], y[1]},
                gradients);
  }
};

}  // namespace

Tensor attention(const AttentionSettings& settings, In query, In key, In value, In mask) {
  const Attended x{query, key, value, mask};
  AttentionCall call{settings};
  if (call.dropout_p > 0) call.dropout.emplace(kAttention, call.dropout_p, numel(call.scores));
  // A tangent needs the weights, which a kernel does not keep.
  const auto has_tangent = [](In t) { return t.defined() && autograd::has_tangent(autograd::current(t)); };
  if (call.dropout || is_recorded(mask) || std::ranges::any_of(x, has_tangent)) {
    // Slabs are computed again for a derivative, which the calls that always come here should seldom pay for.
    constexpr int64_t kMostWhole = 1 << 24;
    return numel(call.scores) <= kMostWhole ? call.whole(x) : call.by_slabs(x);
  }
  const Attention primitive{call, is_recorded(query, key, value)};
  // A GPU takes no slabs, so without a kernel it might as well keep the weights for the gradient.
  const bool keeps_weights = primitive.keeps_normalizers && !query.device().is_cpu() && !primitive.ask(x);
  if (keeps_weights || query.numel() == 0 || value.numel() == 0) return call.whole(x);
  return std::move(plait::apply(primitive, x)[0]);
}

}  // namespace plait
