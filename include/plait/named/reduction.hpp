#pragma once

// Reductions and contractions. The type of the values does not change, so a sum of integers wraps.

#include <atomic>

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

template <Reduction op, auto... A, class X>
auto reduce_axes(const X& x) {
  require_whole_axes<TermsOf<X>, A...>();
  if constexpr (op == Reduction::mean) require_floating<ElementOf<X>>();
  using To = Without<TermsOf<X>, List<A...>>;
  return make<ElementOf<X>>(To{}, reduced(op, Access::source(x), Described<To>::layout));
}

template <class To, class A, class B>
auto contract_into(const A& a, const B& b) {
  require_same_values<ElementOf<A>, ElementOf<B>>();
  require_not_bool<ElementOf<A>>();
  const Layout& to = Described<To>::layout;
  // Not a guarded static, whose guard a fork could leave locked, and which exit would destroy under other threads.
  static std::atomic<const ContractionPlan*> kept = nullptr;
  if (kept.load() == nullptr) {
    const auto* made = new ContractionPlan(plan_contraction(Access::source(a).layout, Access::source(b).layout, to));
    if (const ContractionPlan* none = nullptr; !kept.compare_exchange_strong(none, made)) delete made;
  }
  return make<OptionalIfAny<ValueOf<ElementOf<A>>, ElementOf<A>, ElementOf<B>>>(
      To{}, contracted(Access::source(a), Access::source(b), to, *kept.load()));
}

}  // namespace detail::named

#define PLAIT_NAMED_REDUCTION(name)                                             \
  template <auto... A, detail::named::AnyNamed X>                               \
  [[nodiscard]] auto name(const X& x) {                                         \
    return detail::named::reduce_axes<detail::named::Reduction::name, A...>(x); \
  }
/// Reductions over `A...`, whose terms the result leaves out. `max` and `min` throw ShapeError for an empty axis.
PLAIT_NAMED_REDUCTION(sum)
PLAIT_NAMED_REDUCTION(mean)
PLAIT_NAMED_REDUCTION(max)
PLAIT_NAMED_REDUCTION(min)
#undef PLAIT_NAMED_REDUCTION

/// Sums over the axes that `Us...` lacks, and repeats the sums along those that `x` lacks.
template <auto... Us, detail::named::AnyNamed X, class... Extents>
[[nodiscard]] auto sum_broadcast_to(const X& x, Extents... extents) {
  using namespace detail::named;
  using To = List<Us...>;
  require_extents<TermsOf<X>, Extents...>(To{});
  return make<ElementOf<X>>(To{},
                            reduced(Reduction::sum, Access::source(x), Described<To>::layout, {label(extents)...}));
}

/// Sums over the axes that `Us...` lacks.
template <auto... Us, detail::named::AnyNamed X>
[[nodiscard]] auto sum_to(const X& x) {
  detail::named::require_axes<detail::named::List<Us...>, detail::named::TermsOf<X>>();
  return plait::sum_broadcast_to<Us...>(x);
}

/// Sums products over `A...`, in one `matmul`. The result has the terms of `a` for the other axes that both have, then
/// the rest of `a`'s, then the rest of `b`'s.
template <auto... A, detail::named::AnyNamed Left, detail::named::AnyNamed Right>
[[nodiscard]] auto contract(const Left& a, const Right& b) {
  using namespace detail::named;
  using L = TermsOf<Left>;
  using R = TermsOf<Right>;
  require_whole_axes<Shared<L, R>, A...>();
  return contract_into<Join<Without<Shared<L, R>, List<A...>>, Without<L, R>, Without<R, L>>>(a, b);
}

/// Sums products over every axis that `Us...` lacks.
template <auto... Us, detail::named::AnyNamed Left, detail::named::AnyNamed Right>
[[nodiscard]] auto contract_to(const Left& a, const Right& b) {
  using namespace detail::named;
  require_axes<List<Us...>, Union<TermsOf<Left>, TermsOf<Right>>>();
  require_valid<List<Us...>>();
  return contract_into<List<Us...>>(a, b);
}

}  // namespace plait
