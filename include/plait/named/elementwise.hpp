#pragma once

// Functions of each element. Operands are aligned and broadcast by name, and hold the same type of value. A number may
// stand wherever it can for a `Tensor`. The result has the terms of the first operand, then those of the axes that the
// others add, and is undefined wherever an element that feeds it is. Most are in `<plait/named/functions.hpp>`.

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

/// The elements that a function takes.
enum class Takes : std::uint8_t { any, numbers, bits, integers, floating };

/// An operand that is left out.
struct Absent {};

/// A `Tensor` gets this far only to be refused in words.
template <class X>
concept AnyOperand = AnyNamed<X> || Element<X> || std::same_as<X, Tensor>;
template <class... Xs>
concept SomeNamed = (AnyNamed<Xs> || ...);
template <class A, class B>
concept OperandPair = SomeNamed<A, B> && AnyOperand<A> && AnyOperand<B>;

template <class X>
struct OperandTraits {
  using Terms = List<>;
  using Item = void;
};
template <AnyNamed X>
struct OperandTraits<X> {
  using Terms = TermsOf<X>;
  using Item = ElementOf<X>;
};
template <class A, class B, class C>
using JointTerms =
    Union<Union<typename OperandTraits<A>::Terms, typename OperandTraits<B>::Terms>, typename OperandTraits<C>::Terms>;
/// `V`, optional if the elements of any of `Xs` are.
template <class V, class... Xs>
using JointElement = OptionalIfAny<V, typename OperandTraits<Xs>::Item...>;

template <class X>
constexpr auto require_named() {
  static_assert(!std::is_same_v<X, Tensor>, "plait: a Tensor has no axes; name them, as in Named<float, Row>(tensor)");
}

template <Takes takes, class V>
constexpr auto require_taken() {
  if constexpr (takes == Takes::floating) require_floating<V>();
  if constexpr (takes == Takes::numbers || takes == Takes::integers) require_not_bool<V>();
  if constexpr (takes == Takes::bits || takes == Takes::integers)
    static_assert(std::is_integral_v<V>, "plait: wrong element type: this needs integers");
}

template <class V, class Number>
constexpr auto require_number_of() {
  static_assert(is_floating_point(dtype_of<V>) || !is_floating_point(dtype_of<Number>),
                "plait: wrong element type: a floating number does not mix with integer elements; cast the tensor");
}

/// An operand beside elements of `V`. If the result is of that type too, so must a number be.
template <class V, bool keeps_type, class X>
auto argument(const X& x) {
  if constexpr (AnyNamed<X>) {
    require_same_values<V, ElementOf<X>>();
    return Argument(Access::source(x));
  } else if constexpr (std::is_same_v<X, Absent> || std::is_same_v<X, std::nullopt_t>) {
    return Argument();
  } else {
    require_named<X>();
    if constexpr (keeps_type) require_number_of<V, X>();
    return Argument(Scalar(x));
  }
}

/// `formula` of operands of which one of the first two is named. A `Result` of void keeps the type of their values.
template <Takes takes, class Result = void, Order order = Order::any, class A, class B = Absent, class C = Absent>
auto lift(const char* operation, Formula formula, const A& a, const B& b = {}, const C& c = {}) {
  using V = ValueOf<ElementOf<std::conditional_t<AnyNamed<A>, A, B>>>;
  require_taken<takes, V>();
  constexpr bool kKeeps = std::is_void_v<Result>;
  using Given = std::conditional_t<kKeeps, V, Result>;
  using To = JointTerms<A, B, C>;
  const Arguments arguments{argument<V, kKeeps>(a), argument<V, kKeeps>(b), argument<V, kKeeps>(c)};
  return make<JointElement<Given, A, B, C>>(
      To{}, mapped(operation, formula, arguments, Described<To>::layout, dtype_of<Given>, order));
}

template <class A, class B>
auto value_of_pair() {
  if constexpr (SomeNamed<A, B>) {
    return ValueOf<ElementOf<std::conditional_t<AnyNamed<A>, A, B>>>{};
  } else {
    require_named<A>();
    require_named<B>();
    return std::common_type_t<A, B>{};
  }
}

template <class To, class Condition, class A, class B>
auto choose(const char* operation, const Condition& condition, const A& a, const B& b) {
  require_mask<ElementOf<Condition>>();
  using V = decltype(value_of_pair<A, B>());
  const Arguments arguments{argument<V, true>(a), argument<V, true>(b), Argument(Access::source(condition))};
  return make<JointElement<V, A, B, Condition>>(To{}, chosen(operation, arguments, Described<To>::layout, dtype_of<V>));
}

/// Both as tensors with the axes of `a`.
template <class A, class B>
auto comparable(const char* operation, const A& a, const B& b) {
  require_axes<TermsOf<A>, TermsOf<B>>();
  require_axes<TermsOf<B>, TermsOf<A>>();
  require_same_values<ElementOf<A>, ElementOf<B>>();
  require_not_optional<JointElement<bool, A, B>>();
  return std::pair(a.tensor(), in_order_of(operation, Access::source(a), Access::source(b)));
}

}  // namespace detail::named

/// `input` where `condition` holds, else `other`. Either may be a number, and two numbers give their common type. The
/// axes that only `condition` has come last. The element that is not chosen may be undefined.
template <detail::named::AnyNamed Condition, detail::named::AnyOperand Input, detail::named::AnyOperand Other>
[[nodiscard]] auto where(const Condition& condition, const Input& input, const Other& other) {
  using namespace detail::named;
  return choose<JointTerms<Input, Other, Condition>>("where", condition, input, other);
}

/// `input` with `value` where `mask` holds. Neither of those adds an axis.
template <detail::named::AnyNamed Input, detail::named::AnyNamed Mask, detail::named::AnyOperand Value>
[[nodiscard]] auto masked_fill(const Input& input, const Mask& mask, const Value& value) {
  using namespace detail::named;
  require_axes<JointTerms<Input, Mask, Value>, TermsOf<Input>>();
  return choose<TermsOf<Input>>("masked_fill", mask, value, input);
}

/// `input` where it is positive, else `weight * input`. The weight adds no axis.
template <detail::named::AnyNamed Input, detail::named::AnyNamed Weight>
[[nodiscard]] auto prelu(const Input& input, const Weight& weight) {
  using namespace detail::named;
  require_axes<TermsOf<Weight>, TermsOf<Input>>();
  const auto formula = [](Operands x) {
    return plait::where(plait::gt(x.tensor(0), 0), x.tensor(0), plait::mul(x.tensor(0), x.tensor(1)));
  };
  return lift<Takes::floating>("prelu", formula, input, weight);
}

/// Whether all the elements are equal, or close. The two have the same axes, in any layouts.
template <detail::named::AnyNamed Input, detail::named::AnyNamed Other>
[[nodiscard]] auto equal(const Input& input, const Other& other) {
  const auto [a, b] = detail::named::comparable("equal", input, other);
  return plait::equal(a, b);
}
template <detail::named::AnyNamed Input, detail::named::AnyNamed Other>
[[nodiscard]] auto allclose(const Input& input, const Other& other, const CloseOptions& options = {}) {
  const auto [a, b] = detail::named::comparable("allclose", input, other);
  return plait::allclose(a, b, options);
}

}  // namespace plait
