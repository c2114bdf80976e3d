#pragma once

// Lists of terms as types, and the constant that describes one to the compiled library.

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

#include <plait/named/axis.hpp>

namespace plait::detail::named {

using Axes = std::span<const AxisInfo* const>;

struct TermInfo {
  /// A place in the layout's `axes`.
  std::size_t axis = 0;
  Cut cut;
};

struct Layout {
  /// In logical order.
  Axes axes;
  /// In physical order.
  std::span<const TermInfo> terms;
  bool is_padded = false;

  [[nodiscard]] constexpr bool is_plain() const { return !is_padded && terms.size() == axes.size(); }
};

template <auto term>
using TagOf = typename decltype(term)::Tag;

template <auto... Ts>
struct List {
  /// How many of the terms belong to an axis.
  template <class Tag>
  static constexpr std::size_t count = (std::size_t{0} + ... + std::size_t{std::is_same_v<Tag, TagOf<Ts>>});
  template <class Tag>
  static constexpr bool has = count<Tag> > 0;
  /// Whether `Other` has every one of these axes.
  template <class Other>
  static constexpr bool is_within = (Other::template has<TagOf<Ts>> && ...);

  /// The place of an axis's first term.
  template <class Tag>
  static constexpr std::size_t first() {
    std::size_t place = 0;
    (void)((std::is_same_v<Tag, TagOf<Ts>> || (++place, false)) || ...);
    return place;
  }
};

template <auto... As, auto... Bs>
List<As..., Bs...> operator+(List<As...>, List<Bs...>);
template <class... Lists>
using Join = decltype((List<>{} + ... + Lists{}));

template <class L, class Other, bool shared>
struct Filter;
template <auto... Ts, class Other, bool shared>
struct Filter<List<Ts...>, Other, shared> {
  using type = Join<std::conditional_t<Other::template has<TagOf<Ts>> == shared, List<Ts>, List<>>...>;
};
/// The terms of `L` whose axes `Other` has.
template <class L, class Other>
using Shared = typename Filter<L, Other, true>::type;
/// The terms of `L` whose axes `Other` lacks.
template <class L, class Other>
using Without = typename Filter<L, Other, false>::type;
template <class A, class B>
using Union = Join<A, Without<B, A>>;

template <class L, class Tag, class New>
struct Replace {
  using type = List<>;
};
template <auto First, auto... Rest, class Tag, class New>
struct Replace<List<First, Rest...>, Tag, New> {
  using type = std::conditional_t<std::is_same_v<TagOf<First>, Tag>, Join<New, Without<List<Rest...>, List<First>>>,
                                  Join<List<First>, typename Replace<List<Rest...>, Tag, New>::type>>;
};
/// `L` with the terms `New` where the first term of `A` was, and without the others of `A`.
template <class L, auto A, class New>
using Replaced = typename Replace<L, TagOf<A>, New>::type;

/// What a `Layout` points into. The arrays have a spare place so that they are never empty.
template <std::size_t N>
struct Table {
  const AxisInfo* axes[N + 1] = {};
  TermInfo terms[N + 1] = {};
  std::size_t rank = 0;
  std::size_t count = 0;
  bool is_padded = false;

  /// `first` is the place of the first term of the same axis.
  constexpr void add(const AxisInfo& axis, Cut cut, std::size_t first) {
    if (first == count) axes[rank++] = &axis;
    terms[count] = {first == count ? rank - 1 : terms[first].axis, cut};
    is_padded |= cut.multiple > 1;
    ++count;
  }
};

/// Whether the terms of an axis are the digits of its index: each starts where another ends, and one is the previous.
constexpr bool covers_once(const Layout& layout, std::size_t axis) {
  Cut previous{0, 0, 0};
  Int product = 1;
  int unbounded = 0;
  for (const TermInfo& term : layout.terms) {
    const Cut cut = term.cut;
    if (term.axis != axis) continue;
    if (cut.divisor == 0 || (previous.multiple != 0 && cut.multiple != previous.multiple)) return false;
    Int below = 1;
    for (const TermInfo& other : layout.terms) {
      if (other.axis != axis || &other == &term) continue;
      if (other.cut.divisor < cut.divisor) below *= other.cut.modulus;
      if (other.cut.divisor == cut.divisor && other.cut.modulus != 1 && cut.modulus != 1) return false;
    }
    if (below != cut.divisor) return false;
    cut.modulus == 0 ? ++unbounded : product *= cut.modulus;
    previous = cut;
  }
  const std::optional<Int> extent = layout.axes[axis]->extent;
  if (!extent) return unbounded == 1;
  return unbounded == 1 ? previous.slots(*extent) % product == 0 : previous.slots(*extent) == product;
}

constexpr bool is_valid(const Layout& layout) {
  for (std::size_t axis = 0; axis < layout.axes.size(); ++axis)
    if (!covers_once(layout, axis)) return false;
  return true;
}

/// The count of slots or of elements, if every extent is static.
constexpr std::optional<Int> static_size(const Layout& layout, bool with_padding) {
  Int size = 1;
  for (const AxisInfo* axis : layout.axes) {
    if (!axis->extent) return std::nullopt;
    if (!with_padding) size *= *axis->extent;
  }
  if (with_padding)
    for (const TermInfo& term : layout.terms) size *= term.cut.size(*layout.axes[term.axis]->extent);
  return size;
}

template <class L>
struct Described;
template <auto... Ts>
struct Described<List<Ts...>> {
  static constexpr Table<sizeof...(Ts)> table = [] {
    Table<sizeof...(Ts)> result;
    (result.add(TagOf<Ts>::info, Ts.cut, List<Ts...>::template first<TagOf<Ts>>()), ...);
    return result;
  }();
  static constexpr Layout layout{{table.axes, table.rank}, {table.terms, table.count}, table.is_padded};
  static_assert(is_valid(layout),
                "plait: the terms of an axis must cover it exactly once, as A/4 and A%4 do, and a split must divide "
                "the extent");
};

template <std::size_t rank>
constexpr std::array<std::string_view, rank> names_of(const Layout& layout) {
  std::array<std::string_view, rank> names{};
  for (std::size_t axis = 0; axis != rank; ++axis) names[axis] = layout.axes[axis]->name;
  return names;
}

}  // namespace plait::detail::named
