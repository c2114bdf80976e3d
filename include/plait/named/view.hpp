#pragma once

// `NamedView`, and the members that it shares with `Named`.

#include <plait/named/checks.hpp>

namespace plait {

template <class T, auto... Ts>
class Named;
template <class T, auto... Ts>
class NamedView;

namespace detail::named {

/// Marks the constructor that takes the engine's result as it is.
struct Adopt {};

struct Access {
  template <class X>
  static Source source(const X& x) {
    return {Described<typename X::Terms>::layout, x.data_};
  }
  template <class X>
  static typename X::Terms terms();
  template <class X>
  static std::bool_constant<X::kWritable> writable();
};

template <class T, bool writable, auto... Ts>
class Window;
template <class T, bool writable, auto... Ts>
void accept_window(const Window<T, writable, Ts...>&);

/// A `Named` or a `NamedView`.
template <class X>
concept AnyNamed = requires(const X& x) {
  accept_window(x);
};

template <class X>
using TermsOf = decltype(Access::terms<std::remove_cvref_t<X>>());
template <class X>
using ElementOf = typename std::remove_cvref_t<X>::value_type;

template <class X>
inline constexpr bool is_view = false;
template <class T, auto... Ts>
inline constexpr bool is_view<NamedView<T, Ts...>> = true;
template <class X>
inline constexpr bool is_writable_view =
    is_view<std::remove_cvref_t<X>>&& decltype(Access::writable<std::remove_cvref_t<X>>())::value;

/// `X` is as a forwarding reference deduces it.
template <class X>
constexpr auto require_target() {
  require_writable<is_view<std::remove_cvref_t<X>> ? is_writable_view<X>
                                                   : !std::is_const_v<std::remove_reference_t<X>>>();
}

template <class T, auto... Ts>
Named<T, Ts...> make(List<Ts...>, Data&& data) {
  return {Adopt{}, std::move(data)};
}

template <class T, auto... Ts>
NamedView<T, Ts...> make_view(List<Ts...>, Data&& data) {
  return {Adopt{}, std::move(data)};
}

template <class Tag>
Label label(Labelled<Tag> labelled) {
  return {&Tag::info, labelled.number};
}

template <class T, bool writable, auto... Ts>
class Window {
  static_assert((require_element<T>(), require_valid<List<Ts...>>(), true));

 protected:
  using Terms = List<Ts...>;
  using V = ValueOf<T>;
  static constexpr const Layout& kLayout = Described<Terms>::layout;
  static constexpr bool kWritable = writable;

 public:
  using value_type = T;
  /// The number of axes.
  static constexpr std::size_t rank = kLayout.axes.size();
  /// The names of the axes, in logical order.
  static constexpr std::array<std::string_view, rank> axis_names = names_of<rank>(kLayout);

  /// The extent of an axis.
  template <class Tag>
  [[nodiscard]] Int extent(Axis<Tag>) const {
    require_axes<List<Axis<Tag>{}>, Terms>();
    return data_.extents[kLayout.terms[Terms::template first<Tag>()].axis];
  }
  /// The number of elements.
  [[nodiscard]] Int size() const { return product(data_.extents); }
  /// The number of slots, which counts padding.
  [[nodiscard]] Int buffer_size() const { return data_.values.numel(); }

  /// The slots in physical order, with `T{}` for padding.
  [[nodiscard]] std::vector<T> to_buffer() const { return Reader<T>(host_slots(source())).to_vector(); }
  /// The elements in logical order.
  [[nodiscard]] std::vector<T> to_vector() const { return Reader<T>(host_elements(source())).to_vector(); }
  /// A dimension for each axis, in logical order. It shares the storage of a plain layout, and passes gradients back.
  [[nodiscard]] Tensor tensor() const {
    require_not_optional<T>();
    return to_tensor(source());
  }

  /// Reads one element. Takes an index for each axis, in any order, as in `at(Col(2), Row(0))`. A negative one is an
  /// IndexError.
  template <class... Indices>
  [[nodiscard]] T at(Indices... indices) const {
    require_indices<Indices...>(Terms{});
    const Shape place = locate("at", source(), {label(indices)...});
    if constexpr (is_optional<T>) {
      if (!data_.mask.template get<bool>(place)) return std::nullopt;
    }
    return data_.values.template get<V>(place);
  }
  /// The element of a tensor with no axes.
  [[nodiscard]] T item() const { return at(); }

  /// A copy with storage of its own.
  [[nodiscard]] Named<T, Ts...> clone() const { return {Adopt{}, cloned(data_)}; }
  /// A read-only view of the whole.
  [[nodiscard]] NamedView<const T, Ts...> view() const { return {Adopt{}, Data(data_)}; }

  // Writers. One that throws has written nothing.

  /// A writable view of the whole.
  [[nodiscard]] NamedView<T, Ts...> view_mut() const {
    require_writable<writable>();
    return {Adopt{}, Data(data_)};
  }
  /// Writes one element, with the indices of `at`.
  template <class... Indices>
  void set(T element, Indices... indices) const {
    require_writable<writable>();
    require_indices<Indices...>(Terms{});
    const Shape place = locate("set", source(), {label(indices)...});
    data_.values.set(place, value_or_zero(element));
    if constexpr (is_optional<T>) data_.mask.set(place, element.has_value());
  }
  /// Writes `element` everywhere.
  void fill(T element) const {
    require_writable<writable>();
    data_.values.fill_(value_or_zero(element));
    if constexpr (is_optional<T>) data_.mask.fill_(element.has_value());
  }
  /// Writes `from`, aligned and broadcast by name. The two may overlap.
  template <AnyNamed X>
  void copy_from(const X& from) const {
    require_writable<writable>();
    require_kept<TermsOf<X>, Terms>();
    require_storable<T, ElementOf<X>>();
    assign(source(), Access::source(from));
  }

 protected:
  friend struct Access;

  explicit Window(Data&& data) : data_(std::move(data)) {}
  [[nodiscard]] Source source() const { return {kLayout, data_}; }

  Data data_;
};

}  // namespace detail::named

/// A window on the storage of a `Named`, which it keeps alive. It may be strided, and is read-only if `T` is const.
template <class T, auto... Ts>
class NamedView : public detail::named::Window<std::remove_const_t<T>, !std::is_const_v<T>, Ts...> {
 public:
  NamedView(detail::named::Adopt, detail::named::Data&& data) : NamedView::Window(std::move(data)) {}
  /// A writable view converts to a read-only one.
  template <class Writable>
  requires(std::is_const_v<T>&& std::is_same_v<Writable, std::remove_const_t<T>>)
      NamedView(const NamedView<Writable, Ts...>& other)
      : NamedView(other.view()) {}
};

/// A line with the type and the extents, then the elements in logical order, with `--` for an undefined one.
template <detail::named::AnyNamed X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  detail::named::print(out, detail::named::Access::source(x));
  return out;
}

}  // namespace plait
