#pragma once

// Functions that run a C++ callable on each element, in logical order and on the calling thread. It is given optional
// elements as they are, and never padding. They throw DeviceError off the CPU, and AutogradError for an operand whose
// gradient is being recorded.

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

template <class To, class X, class F>
auto fold_to(const X& x, F& f, const ElementOf<X>& identity, Labels given) {
  using T = ElementOf<X>;
  const Layout& to = Described<To>::layout;
  const Source source = Access::source(x);
  const Shape extents = resolve("reduce", to, {source}, given);
  const Reader<T> rows(rows_to_fold("reduce", source, to));
  const Int length = rows.data().values.size(-1);
  const Data results = generate<T>(rows.data().extents, [&](Int row) {
    T total = identity;
    for (Int i = row * length; i < (row + 1) * length; ++i) total = to_element<T>(f(total, rows[i]));
    return total;
  });
  return make<T>(To{}, from_results(results, source.layout, to, extents));
}

}  // namespace detail::named

/// The elements `f(element)`, of the type that `f` returns.
template <detail::named::AnyNamed X, class F>
[[nodiscard]] auto map(const X& x, F&& f) {
  using namespace detail::named;
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, ElementOf<X>>>;
  require_element<Result>();
  const Source source = Access::source(x);
  const Shape extents = source.data.extents;
  const Reader<ElementOf<X>> elements(callable_input("map", source, source.layout, extents));
  const Data results = generate<Result>(extents, [&](Int i) -> Result { return f(elements[i]); });
  return make<Result>(TermsOf<X>{}, from_results(results, source.layout, source.layout, extents));
}

/// The elements `f(a's, b's)`, with the terms of `a + b`. The three types may all differ.
template <detail::named::AnyNamed A, detail::named::AnyNamed B, class F>
[[nodiscard]] auto zip_with(const A& a, const B& b, F&& f) {
  using namespace detail::named;
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, ElementOf<A>, ElementOf<B>>>;
  require_element<Result>();
  using To = Union<TermsOf<A>, TermsOf<B>>;
  const auto& to = Described<To>::layout;
  const Shape extents = resolve("zip_with", to, {Access::source(a), Access::source(b)});
  const Reader<ElementOf<A>> left(callable_input("zip_with", Access::source(a), to, extents));
  const Reader<ElementOf<B>> right(callable_input("zip_with", Access::source(b), to, extents));
  const Data results = generate<Result>(extents, [&](Int i) -> Result { return f(left[i], right[i]); });
  return make<Result>(To{}, from_results(results, to, to, extents));
}

/// Folds over `A...` by `total = f(total, element)`, starting from `identity`.
template <auto... A, detail::named::AnyNamed X, class F>
[[nodiscard]] auto reduce(const X& x, F&& f, detail::named::ElementOf<X> identity) {
  using namespace detail::named;
  require_whole_axes<TermsOf<X>, A...>();
  return fold_to<Without<TermsOf<X>, List<A...>>>(x, f, identity, {});
}

/// Folds over the axes that `Us...` lacks, and repeats the results along those that `x` lacks.
template <auto... Us, detail::named::AnyNamed X, class F, class... Extents>
[[nodiscard]] auto reduce_broadcast_to(const X& x, F&& f, detail::named::ElementOf<X> identity, Extents... extents) {
  using namespace detail::named;
  require_extents<TermsOf<X>, Extents...>(List<Us...>{});
  return fold_to<List<Us...>>(x, f, identity, {label(extents)...});
}

/// Folds over the axes that `Us...` lacks.
template <auto... Us, detail::named::AnyNamed X, class F>
[[nodiscard]] auto reduce_to(const X& x, F&& f, detail::named::ElementOf<X> identity) {
  detail::named::require_axes<detail::named::List<Us...>, detail::named::TermsOf<X>>();
  return plait::reduce_broadcast_to<Us...>(x, f, identity);
}

}  // namespace plait
