#pragma once

#include <utility>

#include <plait/named/view.hpp>

namespace plait {

/// A tensor of `T`, an element type or a `std::optional` of one, that lies in memory row-major over the terms `Ts`.
/// Copies share storage. It has the members of a `NamedView` too.
template <class T, auto... Ts>
class Named : public detail::named::Window<T, true, Ts...> {
  using Base = detail::named::Window<T, true, Ts...>;
  using Adopt = detail::named::Adopt;
  using V = detail::named::ValueOf<T>;
  using Base::kLayout;

 public:
  Named(Adopt, detail::named::Data&& data) : Base(std::move(data)) {}
  /// From a dimension for each axis, in logical order. A plain layout shares the storage of a contiguous tensor.
  explicit Named(const Tensor& logical) : Base(detail::named::from_tensor(kLayout, dtype_of<V>, logical)) {
    detail::named::require_not_optional<T>();
  }

  // Factories. They use the default device.

  /// From a dimension for each term, padding included. It shares the storage of a contiguous tensor.
  template <class... Extents>
  [[nodiscard]] static Named from_physical(const Tensor& physical, Extents... extents) {
    detail::named::require_not_optional<T>();
    return {Adopt{}, detail::named::from_terms(kLayout, sizes("from_physical", extents...), dtype_of<V>, physical)};
  }
  /// A copy of `slots`, which are in physical order.
  template <class... Extents>
  [[nodiscard]] static Named from_buffer(const std::vector<T>& slots, Extents... extents) {
    const Shape all = sizes("from_buffer", extents...);
    const auto slot = [&](std::int64_t i) -> T { return slots[static_cast<std::size_t>(i)]; };
    const Shape shape = detail::named::buffer_shape(kLayout, all, slots.size());
    return {Adopt{}, detail::named::from_host_slots(detail::named::generate<T>(shape, slot), all)};
  }
  /// Calls `f` for each element with an index for each axis, both in logical order.
  template <class F, class... Extents>
  [[nodiscard]] static Named from_fn(F&& f, Extents... extents) {
    const Shape all = sizes("from_fn", extents...);
    std::array<std::int64_t, Base::rank> index{};
    const auto next = [&](std::int64_t) {
      const T element = call(f, index, std::make_index_sequence<Base::rank>{});
      for (std::size_t axis = Base::rank; axis-- > 0 && ++index[axis] == all[axis];) index[axis] = 0;
      return element;
    };
    return {Adopt{}, detail::named::from_host_elements(detail::named::generate<T>(all, next), kLayout)};
  }
  /// Every element is `element`.
  template <class... Extents>
  [[nodiscard]] static Named full(T element, Extents... extents) {
    return repeated(element, sizes("full", extents...));
  }
  /// Every element is zero.
  template <class... Extents>
  [[nodiscard]] static Named zeros(Extents... extents) {
    return repeated(V{}, sizes("zeros", extents...));
  }
  /// Every element is undefined.
  template <class... Extents>
  [[nodiscard]] static Named uninit(Extents... extents) {
    detail::named::require_optional<T>();
    return repeated(T{}, sizes("uninit", extents...));
  }
  /// Uniform in [0, 1), or over every value of an integer type. Splits and padding do not change the elements.
  template <class... Extents>
  [[nodiscard]] static Named rand(Generator& generator, Extents... extents) {
    const Shape all = sizes("rand", extents...);
    return {Adopt{}, detail::named::drawn(kLayout, all, dtype_of<V>, detail::named::is_optional<T>, generator)};
  }

  /// The writers of a view, which here need a tensor that is not const.
  [[nodiscard]] NamedView<T, Ts...> view_mut() { return Base::view_mut(); }
  template <class... Indices>
  void set(T element, Indices... indices) {
    Base::set(element, indices...);
  }
  void fill(T element) { Base::fill(element); }
  template <detail::named::AnyNamed X>
  void copy_from(const X& from) {
    Base::copy_from(from);
  }

  // The storage.

  /// The slots of a CPU tensor; see `Tensor::data`.
  [[nodiscard]] std::span<V> data() { return slots<V>(); }
  [[nodiscard]] std::span<const V> data() const { return slots<const V>(); }
  /// The same storage, with a dimension for each term.
  [[nodiscard]] Tensor physical() const {
    detail::named::require_not_optional<T>();
    return this->data_.values;
  }
  /// The same elements on `device`.
  [[nodiscard]] Named to(Device device) const { return {Adopt{}, detail::named::moved(this->data_, device)}; }

  // Optional elements.

  /// The mask itself: a write to it changes which elements are defined.
  [[nodiscard]] Named<bool, Ts...> defined() const {
    detail::named::require_optional<T>();
    return {Adopt{}, {this->data_.mask, {}, this->data_.extents}};
  }
  /// The values, as elements that are not optional. Throws StorageError if an element is undefined.
  [[nodiscard]] Named<V, Ts...> value() const {
    detail::named::require_optional<T>();
    return {Adopt{}, detail::named::defined_values(this->source())};
  }
  /// The values, with `fallback` for each one that is undefined.
  [[nodiscard]] Named<V, Ts...> value_or(V fallback) const {
    detail::named::require_optional<T>();
    return {Adopt{}, detail::named::values_or(this->data_, fallback)};
  }
  /// A copy in which every element is defined.
  [[nodiscard]] Named<std::optional<V>, Ts...> as_optional() const {
    detail::named::require_not_optional<T>();
    return {Adopt{}, detail::named::with_mask(this->data_)};
  }

  // Gradients, as on `Tensor`.

  /// Starts recording operations on this tensor.
  Named& requires_grad_() {
    physical().requires_grad_();
    return *this;
  }
  /// The gradient. If there is none, the result's `tensor()` is undefined and operations on it throw ValueError.
  [[nodiscard]] Named grad() const {
    const Tensor gradient = physical().grad();
    return {Adopt{}, {gradient.defined() ? gradient.contiguous() : gradient, {}, this->data_.extents}};
  }
  /// Runs the backward pass from a tensor with no axes.
  void backward() const {
    static_assert(Base::rank == 0, "plait: this would drop an axis: backward() needs a single element; sum first");
    physical().backward();
  }
  /// The same storage, cut from the gradient history.
  [[nodiscard]] Named detach() const { return {Adopt{}, {physical().detach(), {}, this->data_.extents}}; }

 private:
  template <class... Extents>
  static auto sizes(const char* operation, Extents... extents) {
    detail::named::require_extents<detail::named::List<>, Extents...>(detail::named::List<Ts...>{});
    return detail::named::resolve(operation, kLayout, {}, {detail::named::label(extents)...});
  }
  static Named repeated(const T& element, const Shape& extents) {
    return {Adopt{}, detail::named::filled(kLayout, extents, dtype_of<V>, detail::named::value_or_zero(element),
                                           detail::named::mask_of(element))};
  }
  template <class F, std::size_t... axis>
  static T call(F& f, const std::array<std::int64_t, sizeof...(axis)>& index, std::index_sequence<axis...>) {
    return detail::named::to_element<T>(f(std::int64_t{index[axis]}...));
  }
  template <class Slot>
  [[nodiscard]] std::span<Slot> slots() const {
    return {this->data_.values.template data<Slot>(), static_cast<std::size_t>(this->buffer_size())};
  }
};

}  // namespace plait
