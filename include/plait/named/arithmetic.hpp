#pragma once

// Operators, which follow the rules of `<plait/named/elementwise.hpp>`, and what else keeps the terms.

#include <plait/named/functions.hpp>

namespace plait {
namespace detail::named {

template <Binary op, class T>
constexpr auto require_operation() {
  if constexpr (op == Binary::div) require_floating<T>();
  if constexpr (op == Binary::sub) require_not_bool<T>();
}

template <class T, class Number>
auto as_value(Number number) {
  require_number_of<ValueOf<T>, Number>();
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

template <auto A, class X>
auto normalize_line(Tensor (*function)(const Tensor&, Dim, DTypeOption), const X& x) {
  require_whole_axes<TermsOf<X>, A>();
  require_floating<ElementOf<X>>();
  return make<ElementOf<X>>(TermsOf<X>{}, normalized(function, Access::source(x), &TagOf<A>::info));
}

}  // namespace detail::named

#define PLAIT_NAMED_OPERATOR(symbol, compound, op)                       \
  template <class A, class B>                                            \
  requires detail::named::OperandPair<A, B>                              \
  [[nodiscard]] auto operator symbol(const A& a, const B& b) {           \
    detail::named::require_named<A>();                                   \
    detail::named::require_named<B>();                                   \
    return detail::named::combine<detail::named::Binary::op>(a, b);      \
  }                                                                      \
  template <detail::named::AnyNamed Target, detail::named::AnyOperand B> \
  Target operator compound(Target&& target, const B& b) {                \
    detail::named::require_named<B>();                                   \
    detail::named::require_target<Target>();                             \
    detail::named::combine_into<detail::named::Binary::op>(target, b);   \
    return std::forward<Target>(target);                                 \
  }
/// The result has the terms of `a`, then those of `b` for the axes that `a` lacks. Either may be a number. In place,
/// `b` adds no axis.
PLAIT_NAMED_OPERATOR(+, +=, add)
PLAIT_NAMED_OPERATOR(-, -=, sub)
PLAIT_NAMED_OPERATOR(*, *=, mul)
PLAIT_NAMED_OPERATOR(/, /=, div)
#undef PLAIT_NAMED_OPERATOR

#define PLAIT_NAMED_OPERATOR(symbol, function) \
  template <class A, class B>                  \
  requires detail::named::OperandPair<A, B>    \
  [[nodiscard]] auto operator symbol(const A& a, const B& b) { return plait::function(a, b); }
#define PLAIT_NAMED_COMPOUND(symbol, compound, function)                 \
  PLAIT_NAMED_OPERATOR(symbol, function)                                 \
  template <detail::named::AnyNamed Target, detail::named::AnyOperand B> \
  Target operator compound(Target&& target, const B& b) {                \
    detail::named::require_target<Target>();                             \
    target.copy_from(plait::function(target, b));                        \
    return std::forward<Target>(target);                                 \
  }
/// As on `Tensor`: `%` rounds down, and a comparison gives bools.
PLAIT_NAMED_COMPOUND(%, %=, remainder)
PLAIT_NAMED_COMPOUND(&, &=, bitwise_and)
PLAIT_NAMED_COMPOUND(|, |=, bitwise_or)
PLAIT_NAMED_COMPOUND(^, ^=, bitwise_xor)
PLAIT_NAMED_COMPOUND(<<, <<=, bitwise_left_shift)
PLAIT_NAMED_COMPOUND(>>, >>=, bitwise_right_shift)
PLAIT_NAMED_OPERATOR(==, eq)
PLAIT_NAMED_OPERATOR(!=, ne)
PLAIT_NAMED_OPERATOR(<, lt)
PLAIT_NAMED_OPERATOR(<=, le)
PLAIT_NAMED_OPERATOR(>, gt)
PLAIT_NAMED_OPERATOR(>=, ge)
#undef PLAIT_NAMED_COMPOUND
#undef PLAIT_NAMED_OPERATOR

/// `neg(x)` and `bitwise_not(x)`.
template <detail::named::AnyNamed X>
[[nodiscard]] auto operator-(const X& x) {
  return plait::neg(x);
}
template <detail::named::AnyNamed X>
[[nodiscard]] auto operator~(const X& x) {
  return plait::bitwise_not(x);
}

/// `exp(x)`, scaled to add up to 1 along `A`, and the logarithm of that. One undefined element makes its whole line
/// along `A` undefined.
template <auto A, detail::named::AnyNamed X>
[[nodiscard]] auto softmax(const X& x) {
  return detail::named::normalize_line<A>(&plait::softmax, x);
}
template <auto A, detail::named::AnyNamed X>
[[nodiscard]] auto log_softmax(const X& x) {
  return detail::named::normalize_line<A>(&plait::log_softmax, x);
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
