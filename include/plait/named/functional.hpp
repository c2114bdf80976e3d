#pragma once

// The functions of layers, along named axes. They need floating elements that are not optional.

#include <plait/functional.hpp>
#include <plait/named/arithmetic.hpp>
#include <plait/named/reduction.hpp>

namespace plait {
namespace detail::named {

template <class X>
constexpr auto require_layer_input() {
  require_not_optional<ElementOf<X>>();
  require_floating<ElementOf<X>>();
}

template <class Along, class X, class Weight>
auto weight_argument(const Weight& weight) {
  if constexpr (AnyNamed<Weight>) {
    require_axes<Along, TermsOf<Weight>>();
    require_axes<TermsOf<Weight>, Along>();
    require_layer_input<Weight>();
    require_same_values<ElementOf<X>, ElementOf<Weight>>();
    return Argument(Access::source(weight));
  } else {
    return Argument();
  }
}

/// `formula` of `x` with `A...` as its last dimensions, and of weights that have just those.
template <auto... A, class X, class Weight = Absent, class Bias = Absent>
auto apply_along(const char* operation, Formula formula, const X& x, const Weight& weight = {}, const Bias& bias = {}) {
  static_assert(sizeof...(A) > 0, "plait: name the axes to normalise over, as in layer_norm<Embed>(x)");
  require_whole_axes<TermsOf<X>, A...>();
  require_layer_input<X>();
  using Along = List<A...>;
  const Arguments arguments{Argument(Access::source(x)), weight_argument<Along, X>(weight),
                            weight_argument<Along, X>(bias)};
  return make<ElementOf<X>>(TermsOf<X>{}, along(operation, formula, arguments, Described<Along>::layout.axes));
}

template <auto Queries, auto Keys, auto Width, class Query, class Key, class Value, class Mask>
auto attend(const Query& query, const Key& key, const Value& value, const Mask& mask,
            const NamedAttentionOptions& options) {
  using Q = TermsOf<Query>;
  require_whole_axes<Q, Queries, Width>();
  require_whole_axes<TermsOf<Key>, Keys, Width>();
  using Heads = Without<Q, List<Queries, Keys, Width>>;
  require_kept<Q, Join<Heads, List<Queries, Width>>>();
  require_kept<TermsOf<Key>, Join<Heads, List<Keys, Width>>>();
  require_axes<TermsOf<Key>, TermsOf<Value>>();
  require_axes<TermsOf<Value>, TermsOf<Key>>();
  require_layer_input<Query>();
  require_not_optional<JointElement<bool, Key, Value, Mask>>();
  using V = ElementOf<Query>;
  const Arguments arguments{argument<V, true>(query), argument<V, true>(key), argument<V, true>(value)};
  Argument seen;
  if constexpr (AnyNamed<Mask>) {
    static_assert(!std::is_same_v<TagOf<Queries>, TagOf<Keys>>,
                  "plait: a mask needs different axes for the queries and the keys; use rename");
    require_axes<TermsOf<Mask>, Join<Heads, List<Queries, Keys>>>();
    if constexpr (!std::is_same_v<ElementOf<Mask>, V>) require_mask<ElementOf<Mask>>();
    seen = Argument(Access::source(mask));
  }
  const AttentionAxes axes{&TagOf<Queries>::info, &TagOf<Keys>::info, &TagOf<Width>::info};
  return make<V>(Q{}, attended(arguments, seen, axes, options));
}

}  // namespace detail::named

namespace nn::functional {

/// `contract<A...>(input, weight)`, plus a bias that adds no axis.
template <auto... A, detail::named::AnyNamed Input, detail::named::AnyNamed Weight>
[[nodiscard]] auto linear(const Input& input, const Weight& weight) {
  return contract<A...>(input, weight);
}
template <auto... A, detail::named::AnyNamed Input, detail::named::AnyNamed Weight, detail::named::AnyNamed Bias>
[[nodiscard]] auto linear(const Input& input, const Weight& weight, const Bias& bias) {
  using namespace detail::named;
  require_axes<TermsOf<Bias>, Without<TermsOf<Weight>, List<A...>>>();
  return contract<A...>(input, weight) + bias;
}

/// Gives mean 0 and variance 1 over `A...`. The weight and the bias have just those axes.
template <auto... A, detail::named::AnyNamed Input>
[[nodiscard]] auto layer_norm(const Input& input, Number eps = 1e-5) {
  using namespace detail::named;
  const auto formula = [&](Operands x) { return layer_norm(x.tensor(0), x.last_sizes(sizeof...(A)), {.eps = eps}); };
  return apply_along<A...>("layer_norm", formula, input);
}
template <auto... A, detail::named::AnyNamed Input, detail::named::AnyNamed Weight, detail::named::AnyNamed Bias>
[[nodiscard]] auto layer_norm(const Input& input, const Weight& weight, const Bias& bias, Number eps = 1e-5) {
  using namespace detail::named;
  const auto formula = [&](Operands x) {
    return layer_norm(x.tensor(0), x.tensor(1).shape(), {x.tensor(1), x.tensor(2), eps});
  };
  return apply_along<A...>("layer_norm", formula, input, weight, bias);
}

/// Divides by the root mean square over `A...`. The weight has just those axes.
template <auto... A, detail::named::AnyNamed Input>
[[nodiscard]] auto rms_norm(const Input& input, std::optional<double> eps = {}) {
  using namespace detail::named;
  const auto formula = [&](Operands x) { return rms_norm(x.tensor(0), x.last_sizes(sizeof...(A)), {.eps = eps}); };
  return apply_along<A...>("rms_norm", formula, input);
}
template <auto... A, detail::named::AnyNamed Input, detail::named::AnyNamed Weight>
[[nodiscard]] auto rms_norm(const Input& input, const Weight& weight, std::optional<double> eps = {}) {
  using namespace detail::named;
  const auto formula = [&](Operands x) { return rms_norm(x.tensor(0), x.tensor(1).shape(), {x.tensor(1), eps}); };
  return apply_along<A...>("rms_norm", formula, input, weight);
}

/// `input` over its `p`-norm along `A`, or over `eps` if that is larger.
template <auto A, detail::named::AnyNamed Input>
[[nodiscard]] auto normalize(const Input& input, Number p = 2, Number eps = 1e-12) {
  using namespace detail::named;
  const auto formula = [&](Operands x) { return normalize(x.tensor(0), {p, -1, eps}); };
  return apply_along<A>("normalize", formula, input);
}

/// Each place along `Queries` takes a mean of `value` along `Keys`, weighted by the softmax of its products with `key`
/// over `Width`. `Keys` may be `Queries`. The key and the value have the same axes, and are shared along any that only
/// `query` has. The result has the terms of `query`. A mask holds bools that are true where a query may see a key, or
/// numbers that are added to the scores.
template <auto Queries, auto Keys, auto Width, detail::named::AnyNamed Query, detail::named::AnyNamed Key,
          detail::named::AnyNamed Value>
[[nodiscard]] auto scaled_dot_product_attention(const Query& query, const Key& key, const Value& value,
                                                const NamedAttentionOptions& options = {}) {
  return detail::named::attend<Queries, Keys, Width>(query, key, value, detail::named::Absent{}, options);
}
template <auto Queries, auto Keys, auto Width, detail::named::AnyNamed Query, detail::named::AnyNamed Key,
          detail::named::AnyNamed Value, detail::named::AnyNamed Mask>
[[nodiscard]] auto scaled_dot_product_attention(const Query& query, const Key& key, const Value& value,
                                                const Mask& attn_mask, const NamedAttentionOptions& options = {}) {
  return detail::named::attend<Queries, Keys, Width>(query, key, value, attn_mask, options);
}

}  // namespace nn::functional
}  // namespace plait
