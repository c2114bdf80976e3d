#pragma once

// Integers, slices, `ellipsis` and `newaxis` give a view; masks and index tensors give a copy. A key that NumPy and
// PyTorch read differently throws IndexError. Square brackets take one entry and round ones several. Assigning to
// either writes to the tensor.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <plait/operators.hpp>
#include <plait/tensor.hpp>

namespace plait {

/// Python's `start:stop:step`. Bounds may be negative or out of range, and the step may be negative.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

/// `slice(1)` is `1:`, `slice({}, 3)` is `:3`, and `slice({}, {}, -1)` is `::-1`.
[[nodiscard]] constexpr Slice slice(std::optional<std::int64_t> start = {}, std::optional<std::int64_t> stop = {},
                                    std::int64_t step = 1) {
  return {start, stop, step};
}

/// The type of `ellipsis`.
struct Ellipsis {};
/// The type of `newaxis`.
struct NewAxis {};

/// A whole dimension: `:`.
inline constexpr Slice all{};
/// As many whole dimensions as the rest of the key leaves.
inline constexpr Ellipsis ellipsis{};
/// A new dimension of size 1.
inline constexpr NewAxis newaxis{};

/// One entry of a key.
class Index {
 public:
  enum class Kind : std::uint8_t { integer, slice, ellipsis, newaxis, tensor };

  template <Integer T>
  Index(T place) noexcept : kind_(Kind::integer), place_(saturate(place)) {}
  Index(const Slice& slice) noexcept : kind_(Kind::slice), slice_(slice) {}
  Index(Ellipsis) noexcept : kind_(Kind::ellipsis) {}
  Index(NewAxis) noexcept : kind_(Kind::newaxis) {}
  /// A bool mask, or places of any integer dtype but uint8. One place with no dimensions counts as an integer.
  Index(Tensor tensor) noexcept : kind_(Kind::tensor), tensor_(std::move(tensor)) {}

  /// Which kind of entry this is, and its value for each kind that has one.
  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] std::int64_t place() const noexcept { return place_; }
  [[nodiscard]] const Slice& slice() const noexcept { return slice_; }
  [[nodiscard]] const Tensor& tensor() const noexcept { return tensor_; }

 private:
  // An unsigned index that has wrapped below zero must not count from the end.
  template <class T>
  static std::int64_t saturate(T place) noexcept {
    const auto value = static_cast<std::int64_t>(place);
    return std::is_unsigned_v<T> && value < 0 ? INT64_MAX : value;
  }

  Kind kind_;
  std::int64_t place_ = 0;
  Slice slice_;
  Tensor tensor_;
};

/// The result of indexing: a Tensor that remembers its base and key, so that assigning to the temporary writes
/// through. Once it has a name it is an ordinary Tensor, and assignment rebinds it.
class PLAIT_API Indexed : public Tensor {
 public:
  Indexed(const Tensor& base, std::span<const Index> key);
  Indexed(const Indexed&) = default;
  Indexed(Indexed&&) noexcept = default;
  ~Indexed() = default;

  /// Rebinds a variable.
  Indexed& operator=(const Indexed&) & = default;
  Indexed& operator=(Indexed&&) & noexcept = default;
  Indexed& operator=(Tensor other) & noexcept {
    Tensor::operator=(std::move(other));
    base_ = Tensor();
    key_.clear();
    return *this;
  }

  /// Writes `source`, broadcast and converted, to the elements that the key picked.
  void operator=(const Operand& source) &&;

#define PLAIT_COMPOUND(symbol, compound, name) \
  void operator compound(const Operand& b)&& { \
    name##_(b);                                \
    write_back();                              \
  }
  /// Update the elements that the key picked.
  PLAIT_COMPOUND_OPERATORS(PLAIT_COMPOUND)
#undef PLAIT_COMPOUND

 private:
  void write_back() const;

  // Set only if this is a copy: a view writes through by itself.
  Tensor base_;
  std::vector<Index> key_;
};

/// `x.index(key) = source`, without first reading the elements that it replaces.
PLAIT_API void assign(const Tensor& x, std::span<const Index> key, const Operand& source);

inline Indexed Tensor::operator[](const Index& index) const { return {*this, {&index, 1}}; }

template <class... Indices>
Indexed Tensor::operator()(const Indices&... indices) const {
  return {*this, std::array<Index, sizeof...(Indices)>{Index(indices)...}};
}

inline Indexed Tensor::index(const std::vector<Index>& key) const { return {*this, key}; }

}  // namespace plait
