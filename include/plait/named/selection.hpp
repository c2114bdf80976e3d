#pragma once

// Reads and writes at the places that an index names. It holds `int32_t` or `int64_t`, and is aligned by name with the
// table's other axes. A place outside the axis is an IndexError at the call, on every device.

#include <plait/named/tensor.hpp>

namespace plait {
namespace detail::named {

template <auto A, class Table, class Places>
auto picked_terms() {
  require_whole_axes<TermsOf<Table>, A>();
  require_index<ElementOf<Places>>();
  return Replaced<TermsOf<Table>, A, Without<TermsOf<Places>, Without<TermsOf<Table>, List<A>>>>{};
}

}  // namespace detail::named

/// 0, 1, 2... along the axis `A` of `x`, on its device.
template <auto A, detail::named::AnyNamed X>
[[nodiscard]] auto positions(const X& x) {
  using namespace detail::named;
  require_whole_axes<TermsOf<X>, A>();
  return make<std::int64_t>(List<A>{}, counted(Access::source(x), &TagOf<A>::info));
}

/// `x` at `A = index`. The terms that only `index` has take the place of `A`.
template <auto A, detail::named::AnyNamed X, detail::named::AnyNamed Places>
[[nodiscard]] auto gather(const X& x, const Places& index, IndexUnit unit = IndexUnit::position) {
  using namespace detail::named;
  using To = decltype(picked_terms<A, X, Places>());
  return make<ElementOf<X>>(
      To{}, gathered(Access::source(x), &TagOf<A>::info, Access::source(index), unit, Described<To>::layout));
}

/// Writes `source`, which has the axes of `gather<A>(target, index)`, at `A = index`. Where a place repeats, the last
/// in the logical order of `index` wins.
template <auto A, detail::named::AnyNamed Target, detail::named::AnyNamed X, detail::named::AnyNamed Places>
void scatter(Target&& target, const X& source, const Places& index, IndexUnit unit = IndexUnit::position) {
  using namespace detail::named;
  require_target<Target>();
  using Picked = decltype(picked_terms<A, Target, Places>());
  require_kept<TermsOf<X>, Picked>();
  require_kept<Picked, TermsOf<X>>();
  require_storable<ElementOf<Target>, ElementOf<X>>();
  scatter_into(Access::source(target), &TagOf<A>::info, Access::source(source), Access::source(index), unit);
}

}  // namespace plait
