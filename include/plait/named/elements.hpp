#pragma once

// Element types, which may be optional, and the loops' access to them.

#include <memory>
#include <vector>

#include <plait/named/engine.hpp>

namespace plait::detail::named {

template <class T>
struct Unwrap {
  using type = T;
};
template <class V>
struct Unwrap<std::optional<V>> {
  using type = V;
};
template <class T>
using ValueOf = typename Unwrap<T>::type;
template <class T>
inline constexpr bool is_optional = !std::is_same_v<T, ValueOf<T>>;
/// `V`, optional if any of `Ts` is.
template <class V, class... Ts>
using OptionalIfAny = std::conditional_t<(is_optional<Ts> || ...), std::optional<V>, V>;

template <class T>
constexpr ValueOf<T> value_or_zero(const T& element) {
  if constexpr (is_optional<T>) {
    return element.value_or(ValueOf<T>{});
  } else {
    return element;
  }
}

/// What the mask holds for `element`, if there is a mask.
template <class T>
constexpr std::optional<bool> mask_of(const T& element) {
  if constexpr (is_optional<T>) {
    return element.has_value();
  } else {
    return std::nullopt;
  }
}

template <class T>
class Reader {
 public:
  explicit Reader(Data data) : data_(std::move(data)), values_(data_.values.data<const ValueOf<T>>()) {
    if constexpr (is_optional<T>) mask_ = data_.mask.data<const bool>();
  }

  [[nodiscard]] const Data& data() const { return data_; }
  T operator[](Int i) const {
    if constexpr (is_optional<T>) {
      if (!mask_[i]) return std::nullopt;
    }
    return values_[i];
  }
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> elements(static_cast<std::size_t>(data_.values.numel()));
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = (*this)[static_cast<Int>(i)];
    return elements;
  }

 private:
  Data data_;
  const ValueOf<T>* values_;
  const bool* mask_ = nullptr;
};

/// A new buffer whose element `i`, in row-major order, is `next(i)`.
template <class T, class F>
Data generate(const Shape& shape, F next) {
  using V = ValueOf<T>;
  Data data = host_buffer(shape, dtype_of<V>, is_optional<T>);
  // Unlike `data()`, these let later operations on the buffer fuse.
  const std::shared_ptr<V> values = data.values.shared_data<V>();
  const std::shared_ptr<bool> mask = is_optional<T> ? data.mask.shared_data<bool>() : nullptr;
  for (Int i = 0, count = data.values.numel(); i < count; ++i) {
    const T element = static_cast<T>(next(i));
    values.get()[i] = value_or_zero(element);
    if constexpr (is_optional<T>) mask.get()[i] = element.has_value();
  }
  return data;
}

}  // namespace plait::detail::named
