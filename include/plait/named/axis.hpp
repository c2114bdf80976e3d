#pragma once

// Axes, and the terms that are cut from them.

#include <cstdint>
#include <optional>
#include <string_view>

#include <plait/shape.hpp>

/// Declares an axis, at namespace scope. `PLAIT_AXIS(Embed, 8);` fixes its extent, and `PLAIT_AXIS(Batch);` leaves that
/// to each tensor. `Batch(3)` is then an extent or an index, and `Embed / 4`, `Embed % 4` and `pad(Embed, 3)` are
/// terms.
#define PLAIT_AXIS(name, ...)                                                     \
  struct plait_axis_##name {                                                      \
    static constexpr ::plait::detail::named::AxisInfo info{#name, {__VA_ARGS__}}; \
    static_assert(info.extent.value_or(0) >= 0, "plait: an extent is negative");  \
  };                                                                              \
  [[maybe_unused]] inline constexpr ::plait::detail::named::Axis<plait_axis_##name> name {}

namespace plait::detail::named {

using Int = std::int64_t;

/// There is one for each axis, so at run time its address stands for the axis.
struct AxisInfo {
  std::string_view name;
  std::optional<Int> extent;
};

/// The part `i / divisor % modulus` of an index `i`, along an axis that is padded to a multiple of `multiple`.
struct Cut {
  Int multiple = 1;
  /// 0 marks a cut that makes no sense. It is refused where it is used, which gives a better message.
  Int divisor = 1;
  /// 0 for none.
  Int modulus = 0;

  [[nodiscard]] constexpr bool can_split(Int n) const { return n > 0 && modulus % n == 0; }
  [[nodiscard]] constexpr Int slots(Int extent) const {
    return multiple <= 1 ? extent : extent + (multiple - extent % multiple) % multiple;
  }
  [[nodiscard]] constexpr Int size(Int extent) const {
    return modulus != 0 ? modulus : divisor <= 1 ? slots(extent) : slots(extent) / divisor;
  }
  friend constexpr bool operator==(const Cut&, const Cut&) = default;
};

/// An extent or an index, with the axis that it is for.
template <class AxisTag>
struct Labelled {
  using Tag = AxisTag;
  Int number;
};

template <class AxisTag>
struct Axis {
  using Tag = AxisTag;
  static constexpr Cut cut{};

  template <Integer T>
  constexpr Labelled<Tag> operator()(T number) const {
    return {static_cast<Int>(number)};
  }
};

template <class AxisTag>
struct Term {
  using Tag = AxisTag;
  Cut cut;
};

template <class T>
concept AxisOrTerm = std::same_as<T, Axis<typename T::Tag>> || std::same_as<T, Term<typename T::Tag>>;

template <AxisOrTerm T>
constexpr Term<typename T::Tag> operator/(T term, Int n) {
  const Cut cut = term.cut;
  return {cut.can_split(n) ? Cut{cut.multiple, cut.divisor * n, cut.modulus / n} : Cut{1, 0, 0}};
}

template <AxisOrTerm T>
constexpr Term<typename T::Tag> operator%(T term, Int n) {
  const Cut cut = term.cut;
  return {cut.can_split(n) ? Cut{cut.multiple, cut.divisor, n} : Cut{1, 0, 0}};
}

template <class Tag>
constexpr Term<Tag> pad(Axis<Tag>, Int multiple) {
  return {multiple > 0 ? Cut{multiple, 1, 0} : Cut{1, 0, 0}};
}

/// Axes that a layer treats as one.
template <class... Tags>
struct Product {};

template <class First, class Second>
constexpr Product<First, Second> operator*(Axis<First>, Axis<Second>) {
  return {};
}

template <class... Tags, class Last>
constexpr Product<Tags..., Last> operator*(Product<Tags...>, Axis<Last>) {
  return {};
}

}  // namespace plait::detail::named

namespace plait {
/// `pad(axis, n)` is the term for the axis with its slots rounded up to a multiple of `n`.
using detail::named::pad;
}  // namespace plait
