#pragma once

#include <cstdint>
#include <type_traits>

#include <plait/dtype.hpp>

namespace plait {

/// A plain number, held exactly.
class Scalar {
 public:
  constexpr Scalar() noexcept : Scalar(0) {}
  template <Element T>
  constexpr Scalar(T value) noexcept {
    if constexpr (is_floating_point(dtype_of<T>)) {
      dtype_ = float64;
      real_ = static_cast<double>(value);
    } else {
      whole_ = static_cast<std::int64_t>(+value);
      dtype_ = std::is_same_v<T, bool> ? bool_ : std::is_unsigned_v<T> && whole_ < 0 ? uint64 : int64;
    }
  }

  /// `bool_`, `int64`, `float64`, or `uint64` for an integer beyond `int64`.
  [[nodiscard]] constexpr DType dtype() const noexcept { return dtype_; }

  /// The number converted as by `static_cast`.
  template <Element T>
  [[nodiscard]] constexpr T to() const noexcept {
    if (dtype_ == float64) return static_cast<T>(real_);
    return dtype_ == uint64 ? static_cast<T>(static_cast<std::uint64_t>(whole_)) : static_cast<T>(whole_);
  }

 private:
  union {
    std::int64_t whole_;
    double real_;
  };
  DType dtype_;
};

}  // namespace plait
