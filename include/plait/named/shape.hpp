#pragma once

// Changes of layout and of axes.

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

template <auto Old, auto New, auto T>
constexpr auto renamed_term() {
  if constexpr (!std::is_same_v<TagOf<T>, TagOf<Old>>) {
    return T;
  } else if constexpr (T.cut == Cut{}) {
    return New;
  } else {
    return Term<TagOf<New>>{T.cut};
  }
}

}  // namespace detail::named

/// The same elements and axes in the layout `Us...`.
template <auto... Us, detail::named::AnyNamed X>
[[nodiscard]] auto transpose(const X& x) {
  using namespace detail::named;
  using To = List<Us...>;
  require_axes<To, TermsOf<X>>();
  require_kept<TermsOf<X>, To>();
  require_valid<To>();
  return make<ElementOf<X>>(To{}, rearranged("transpose", Access::source(x), Described<To>::layout));
}

/// As `transpose`, and repeats the elements along the axes that `x` lacks.
template <auto... Us, detail::named::AnyNamed X, class... Extents>
[[nodiscard]] auto broadcast_to(const X& x, Extents... extents) {
  using namespace detail::named;
  using To = List<Us...>;
  require_kept<TermsOf<X>, To>();
  require_extents<TermsOf<X>, Extents...>(To{});
  return make<ElementOf<X>>(To{},
                            rearranged("broadcast_to", Access::source(x), Described<To>::layout, {label(extents)...}));
}

/// Keeps the axes that both sides have. The others of `x` are flattened, and fill the others of `Us...`, each side in
/// its logical order.
template <auto... Us, detail::named::AnyNamed X, class... Extents>
[[nodiscard]] auto reshape(const X& x, Extents... extents) {
  using namespace detail::named;
  using To = List<Us...>;
  require_extents<TermsOf<X>, Extents...>(To{});
  require_same_size<TermsOf<X>, To, false>();
  return make<ElementOf<X>>(To{}, reshaped(Access::source(x), Described<To>::layout, {label(extents)...}));
}

/// The same memory, read as the layout `Us...`, which has as many slots.
template <auto... Us, class T, auto... Ts, class... Extents>
[[nodiscard]] auto transmute(const Named<T, Ts...>& x, Extents... extents) {
  using namespace detail::named;
  using To = List<Us...>;
  require_extents<List<Ts...>, Extents...>(To{});
  require_same_size<List<Ts...>, To, true>();
  return make<T>(To{}, transmuted(Access::source(x), Described<To>::layout, {label(extents)...}));
}

/// The same memory, with the axis `Old` called `New`.
template <auto Old, auto New, class T, auto... Ts>
[[nodiscard]] auto rename(const Named<T, Ts...>& x) {
  using namespace detail::named;
  require_whole_axes<List<Ts...>, Old>();
  require_whole_axes<List<New>, New>();
  require_new<Without<List<Ts...>, List<Old>>, List<New>>();
  require_same_size<List<Old>, List<New>, false>();
  using To = List<renamed_term<Old, New, Ts>()...>;
  return make<T>(To{}, renamed(Access::source(x), Described<To>::layout));
}

/// A view of the places along `A` from `start`, as the axis `Part`. It is writable if `x` is a writable view.
template <auto A, auto Part, detail::named::AnyNamed X, class... Extents>
[[nodiscard]] auto tile(const X& x, std::int64_t start, Extents... extents) {
  using namespace detail::named;
  require_whole_axes<TermsOf<X>, A>();
  require_whole_axes<List<Part>, Part>();
  static_assert(TermsOf<X>::template count<TagOf<A>> <= 1,
                "plait: the tensor has no such axis in one piece: a tile needs an unsplit axis; transpose first");
  using To = Replaced<TermsOf<X>, A, List<Part>>;
  require_extents<TermsOf<X>, Extents...>(To{});
  return make_view<std::conditional_t<is_writable_view<X>, ElementOf<X>, const ElementOf<X>>>(
      To{}, tiled(Access::source(x), &TagOf<A>::info, start, Described<To>::layout, {label(extents)...}));
}

}  // namespace plait
