#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include <plait/detail/export.hpp>
#include <plait/detail/inline_vector.hpp>

namespace plait {

/// The most dimensions that a tensor can have.
inline constexpr std::int64_t max_rank = 64;

/// Any integer type but `bool`.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// Sizes or strides. Like a `std::vector<std::int64_t>`, it has `size`, `[]`, iteration, `push_back` and `==`.
class Shape : public detail::InlineVector<std::int64_t, 6> {
 public:
  Shape() noexcept {}
  Shape(std::initializer_list<std::int64_t> sizes) : InlineVector(sizes) {}
  template <Integer T>
  Shape(const std::vector<T>& sizes) : InlineVector(sizes.begin(), sizes.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) : InlineVector(first, last) {}
};

/// One dimension or several; negative ones count from the end. A reduction given none takes them all.
class Dims : public detail::InlineVector<std::int64_t, 6> {
 public:
  Dims() noexcept {}
  template <Integer T>
  Dims(T dim) : InlineVector{static_cast<std::int64_t>(dim)} {}
  Dims(std::initializer_list<std::int64_t> dims) : InlineVector(dims) {}
  template <Integer T>
  Dims(const std::vector<T>& dims) : InlineVector(dims.begin(), dims.end()) {}
};

/// A `bool` argument that a number does not convert to, so that `sum(0, 1)` is refused instead of misread.
class Flag {
 public:
  template <std::same_as<bool> T>
  constexpr Flag(T value) noexcept : value_(value) {}
  constexpr operator bool() const noexcept { return value_; }

 private:
  bool value_;
};

/// The sizes in brackets, as in `[2, 3]`.
[[nodiscard]] PLAIT_API std::string to_string(const Shape& shape);
PLAIT_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace plait
