#pragma once

// The parameter types that operations share.

#include <optional>
#include <vector>

#include <plait/device.hpp>
#include <plait/dtype.hpp>
#include <plait/scalar.hpp>
#include <plait/shape.hpp>

namespace plait {

class Tensor;
struct ValuesAndIndices;

/// A parameter that takes a tensor or a plain number. Like `std::string_view`, it does not own what it refers to.
class Operand {
 public:
  Operand(const Tensor& tensor) noexcept : tensor_(&tensor) {}
  Operand(Scalar number) noexcept : number_(number) {}
  template <Element T>
  Operand(T number) noexcept : number_(number) {}

  /// Null for a number.
  [[nodiscard]] const Tensor* tensor() const noexcept { return tensor_; }
  /// Zero for a tensor.
  [[nodiscard]] Scalar number() const noexcept { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
};

/// A single dimension; a negative one counts from the end. A `bool` or a floating number does not convert to it.
class Dim {
 public:
  template <Integer T>
  constexpr Dim(T dim) noexcept : dim_(static_cast<std::int64_t>(dim)) {}
  constexpr operator std::int64_t() const noexcept { return dim_; }

 private:
  std::int64_t dim_;
};

/// A `double` that a `bool` does not convert to, so that `var(1, {true})` is refused instead of misread.
class Number {
 public:
  template <class T>
  requires Integer<T> || std::floating_point<T>
  constexpr Number(T value) noexcept : value_(static_cast<double>(value)) {}
  constexpr operator double() const noexcept { return value_; }

 private:
  double value_;
};

/// An order of dimensions in memory.
enum class MemoryFormat : std::uint8_t {
  /// Row-major.
  contiguous_format,
  /// That of the operation's input.
  preserve_format,
  /// `[N, C, H, W]` lying as `[N, H, W, C]`.
  channels_last,
  /// `[N, C, D, H, W]` lying as `[N, D, H, W, C]`.
  channels_last_3d
};

/// What every factory takes, as in `zeros({3}, {.dtype = float64, .device = "cuda", .requires_grad = true})`.
struct TensorOptions {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
};

/// The dtype that the input is converted to before the operation.
struct DTypeOption {
  std::optional<DType> dtype = {};
};

}  // namespace plait
