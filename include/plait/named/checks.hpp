#pragma once

// The misuses that do not compile. Each check returns `auto`, which makes the compiler instantiate it at the call, so
// that its message comes before any error that follows from the misuse.

#include <utility>

#include <plait/named/elements.hpp>

namespace plait::detail::named {

/// `Described` refuses a bad list.
template <class L>
constexpr auto require_valid() {
  static_assert(std::is_empty_v<Described<L>>);
}

template <class L, class Of>
constexpr auto require_axes() {
  static_assert(L::template is_within<Of>, "plait: the tensor has no such axis");
}

/// For the `A...` of a function.
template <class Of, auto... A>
constexpr auto require_whole_axes() {
  static_assert(((A.cut == Cut{}) && ...),
                "plait: the tensor has no such axis: name a whole axis here, not a split or padded term");
  require_axes<List<A...>, Of>();
  require_valid<List<A...>>();
}

template <class L, class To>
constexpr auto require_kept() {
  static_assert(L::template is_within<To>, "plait: this would drop an axis");
}

template <class Kept, class New>
constexpr auto require_new() {
  static_assert(std::is_same_v<Shared<New, Kept>, List<>>, "plait: the tensor has this axis already");
}

template <class Tag, class... Numbers>
inline constexpr int times_given = (0 + ... + int{std::is_same_v<Labelled<Tag>, Numbers>});

template <class... Numbers, auto... Ts>
constexpr auto require_labels(List<Ts...>) {
  static_assert(((requires { typename Numbers::Tag; }) && ...),
                "plait: give one number for each axis, labelled with it, as in Batch(3)");
  static_assert((List<Ts...>::template has<typename Numbers::Tag> && ...), "plait: the tensor has no such axis");
}

template <class... Indices, auto... Ts>
constexpr auto require_indices(List<Ts...> terms) {
  require_labels<Indices...>(terms);
  static_assert(((times_given<TagOf<Ts>, Indices...> == 1) && ...), "plait: give one number for each axis");
}

/// `Known` has the axes of the operands.
template <class Known, class... Extents, auto... Ts>
constexpr auto require_extents(List<Ts...> terms) {
  require_valid<List<Ts...>>();
  require_labels<Extents...>(terms);
  static_assert(
      ((times_given<TagOf<Ts>, Extents...> == (TagOf<Ts>::info.extent || Known::template has<TagOf<Ts>> ? 0 : 1)) &&
       ...),
      "plait: give one number for each axis of the result whose extent is neither static nor an operand's");
}

template <class From, class To, bool with_padding>
constexpr auto require_same_size() {
  constexpr std::optional<Int> from = static_size(Described<From>::layout, with_padding);
  constexpr std::optional<Int> to = static_size(Described<To>::layout, with_padding);
  static_assert(!from || !to || *from == *to, "plait: the sizes differ");
}

template <class T>
constexpr auto require_element() {
  static_assert(Element<ValueOf<T>> && !std::is_const_v<ValueOf<T>>,
                "plait: wrong element type: it must be one that a Tensor holds, or a std::optional of one");
}

template <class A, class B>
constexpr auto require_same_values() {
  static_assert(std::is_same_v<ValueOf<A>, ValueOf<B>>, "plait: wrong element type: the operands differ; cast one");
}

template <class Target, class T>
constexpr auto require_storable() {
  require_same_values<Target, T>();
  static_assert(is_optional<Target> || !is_optional<T>,
                "plait: wrong element type: the target cannot hold undefined elements; use value() or value_or()");
}

template <class T>
constexpr auto require_floating() {
  static_assert(is_floating_point(dtype_of<ValueOf<T>>), "plait: wrong element type: this needs a floating one");
}

template <class T>
constexpr auto require_not_bool() {
  static_assert(!std::is_same_v<ValueOf<T>, bool>, "plait: wrong element type: this needs numbers; cast the bools");
}

template <class T>
constexpr auto require_mask() {
  static_assert(std::is_same_v<ValueOf<T>, bool>, "plait: wrong element type: a mask or a condition holds bools");
}

template <class T>
constexpr auto require_index() {
  static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) >= 4,
                "plait: wrong element type: an index holds std::int32_t or std::int64_t");
}

template <class T>
constexpr auto require_optional() {
  static_assert(is_optional<T>, "plait: wrong element type: this needs a std::optional");
}

template <class T>
constexpr auto require_not_optional() {
  static_assert(!is_optional<T>, "plait: wrong element type: this takes no std::optional; use value() or value_or()");
}

template <bool is_writable>
constexpr auto require_writable() {
  static_assert(is_writable, "plait: this view is read-only; write through view_mut() of a tensor that is not const");
}

/// A callable's result as an element. A plain cast of a `std::optional` to a `bool`, optional or not, would tell
/// whether it is defined.
template <class T, class Result>
constexpr auto to_element(Result&& result) {
  using From = std::remove_cvref_t<Result>;
  if constexpr (is_optional<From>) {
    require_storable<T, std::optional<ValueOf<T>>>();
    return result ? T(static_cast<ValueOf<T>>(*result)) : T();
  } else {
    return static_cast<T>(std::forward<Result>(result));
  }
}

}  // namespace plait::detail::named
