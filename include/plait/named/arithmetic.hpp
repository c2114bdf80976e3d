#pragma once

// Elementwise arithmetic. Operands are aligned and broadcast by name, and hold the same type of value. A result is
// undefined wherever an element that feeds it is.

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

template <Binary op, class T>
constexpr auto require_operation() {
  if constexpr (op == Binary::div) require_floating<T>();
  if constexpr (op == Binary::sub) require_not_bool<T>();
}

template <class T, class Number>
auto as_value(Number number) {
  static_assert(is_floating_point(dtype_of<ValueOf<T>>) || !is_floating_point(dtype_of<Number>),
                "plait: wrong element type: a floating number does not mix with integer elements; cast the tensor");
  return Scalar(static_cast<ValueOf<T>>(number));
}

template <Binary op, AnyNamed A, AnyNamed B>
auto combine(const A& a, const B& b) {
  require_same_values<ElementOf<A>, ElementOf<B>>();
  require_operation<op, ElementOf<A>>();
  using To = Union<TermsOf<A>, TermsOf<B>>;
  return make<OptionalIfAny<ValueOf<ElementOf<A>>, ElementOf<A>, ElementOf<B>>>(
      To{}, binary(op, Access::source(a), Access::source(b), Described<To>::layout));
}

template <Binary op, AnyNamed A, Element Number>
auto combine(const A& a, Number b) {
  require_operation<op, ElementOf<A>>();
  return make<ElementOf<A>>(TermsOf<A>{}, binary(op, Access::source(a), as_value<ElementOf<A>>(b)));
}

template <Binary op, Element Number, AnyNamed B>
auto combine(Number a, const B& b) {
  require_operation<op, ElementOf<B>>();
  return make<ElementOf<B>>(TermsOf<B>{}, binary(op, as_value<ElementOf<B>>(a), Access::source(b)));
}

template <Binary op, class Target, class B>
auto combine_into(const Target& target, const B& b) {
  require_operation<op, ElementOf<Target>>();
  if constexpr (AnyNamed<B>) {
    require_kept<TermsOf<B>, TermsOf<Target>>();
    require_storable<ElementOf<Target>, ElementOf<B>>();
    update(op, Access::source(target), Access::source(b));
  } else {
    update(op, Access::source(target), as_value<ElementOf<Target>>(b));
  }
}

template <Unary op, class X>
auto transform(const X& x) {
  if constexpr (op == Unary::neg || op == Unary::abs || op == Unary::relu) {
    require_not_bool<ElementOf<X>>();
  } else {
    require_floating<ElementOf<X>>();
  }
  return make<ElementOf<X>>(TermsOf<X>{}, unary(op, Access::source(x)));
}

template <class X>
concept NamedOrNumber = AnyNamed<X> || Element<X>;

}  // namespace detail::named

#define PLAIT_NAMED_OPERATOR(symbol, compound, op)                                                                    \
  template <detail::named::NamedOrNumber A, detail::named::NamedOrNumber B>                                           \
  requires(detail::named::AnyNamed<A> || detail::named::AnyNamed<B>) [[nodiscard]] auto operator symbol(const A& a,   \
                                                                                                        const B& b) { \
    return detail::named::combine<detail::named::Binary::op>(a, b);                                                   \
  }                                                                                                                   \
  template <detail::named::AnyNamed Target, detail::named::NamedOrNumber B>                                           \
  Target operator compound(Target&& target, const B& b) {                                                             \
    detail::named::require_target<Target>();                                                                          \
    detail::named::combine_into<detail::named::Binary::op>(target, b);                                                \
    return std::forward<Target>(target);                                                                              \
  }
/// The result has the terms of `a`, then those of `b` for the axes that `a` lacks. Either may be a number. In place,
/// `b` adds no axis.
PLAIT_NAMED_OPERATOR(+, +=, add)
PLAIT_NAMED_OPERATOR(-, -=, sub)
PLAIT_NAMED_OPERATOR(*, *=, mul)
PLAIT_NAMED_OPERATOR(/, /=, div)
#undef PLAIT_NAMED_OPERATOR

#define PLAIT_NAMED_FUNCTION(name, op)                            \
  template <detail::named::AnyNamed X>                            \
  [[nodiscard]] auto name(const X& x) {                           \
    return detail::named::transform<detail::named::Unary::op>(x); \
  }
/// Functions of each element, which keep the terms. The last four need floating elements.
PLAIT_NAMED_FUNCTION(operator-, neg)
PLAIT_NAMED_FUNCTION(abs, abs)
PLAIT_NAMED_FUNCTION(relu, relu)
PLAIT_NAMED_FUNCTION(exp, exp)
PLAIT_NAMED_FUNCTION(log, log)
PLAIT_NAMED_FUNCTION(sqrt, sqrt)
PLAIT_NAMED_FUNCTION(tanh, tanh)
#undef PLAIT_NAMED_FUNCTION

/// `exp(x)`, scaled to add up to 1 along `A`. One undefined element makes its whole line along `A` undefined.
template <auto A, detail::named::AnyNamed X>
[[nodiscard]] auto softmax(const X& x) {
  using namespace detail::named;
  require_whole_axes<TermsOf<X>, A>();
  require_floating<ElementOf<X>>();
  return make<ElementOf<X>>(TermsOf<X>{}, normalized(Access::source(x), &TagOf<A>::info));
}

/// Converts the values as `Tensor::to` does. Optional elements stay optional.
template <class V, detail::named::AnyNamed X>
[[nodiscard]] auto cast(const X& x) {
  using namespace detail::named;
  require_element<V>();
  require_not_optional<V>();
  return make<OptionalIfAny<V, ElementOf<X>>>(TermsOf<X>{}, converted(Access::source(x), dtype_of<V>));
}

}  // namespace plait
