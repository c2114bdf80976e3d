#pragma once

// Factories. Unless `options` or a comment says otherwise, a result has the default dtype and device.

#include <functional>
#include <initializer_list>
#include <span>

#include <plait/arguments.hpp>

namespace plait {

/// A number, or a braced list of them to any depth. Only for use as an argument.
class NestedList {
 public:
  template <Element T>
  NestedList(T number) noexcept : number_(number) {}
  NestedList(std::initializer_list<NestedList> items) noexcept : items_(items), is_list_(true) {}

  /// Whether this is a list, and the number or the items that it holds.
  [[nodiscard]] bool is_list() const noexcept { return is_list_; }
  [[nodiscard]] Scalar number() const noexcept { return number_; }
  [[nodiscard]] std::initializer_list<NestedList> items() const noexcept { return items_; }

 private:
  Scalar number_;
  std::initializer_list<NestedList> items_;
  bool is_list_ = false;
};

/// A tensor of the given numbers, as in `tensor({{1.f, 2.f}, {3.f, 4.f}})`. Unless told, floating numbers give the
/// default dtype and integers `int64`. Throws ShapeError for a ragged list, and ValueError for a number that an integer
/// dtype cannot hold. @unbound
[[nodiscard]] PLAIT_API Tensor tensor(const NestedList& values, const TensorOptions& options = {});
[[nodiscard]] PLAIT_API Tensor tensor(std::initializer_list<NestedList> values, const TensorOptions& options = {});
/// A copy of `x` with no gradient history. @unbound
[[nodiscard]] PLAIT_API Tensor tensor(const Tensor& x, const TensorOptions& options = {});
/// `x` itself, or converted if `options` ask for another dtype or device. @unbound
[[nodiscard]] PLAIT_API Tensor as_tensor(const Tensor& x, const TensorOptions& options = {});

struct BlobOptions {
  /// In elements, of any sign; row-major if not given.
  std::optional<Shape> strides = {};
  /// Called with the pointer when the last tensor that uses the memory has gone; not if `from_blob` throws.
  std::function<void(void*)> deleter = {};
  /// Makes every write to the tensor, or to a view of it, a ValueError.
  bool read_only = false;
};

/// A CPU tensor over the caller's memory, which must outlive it. Operations on it read it at the call. @unbound
[[nodiscard]] PLAIT_API Tensor from_blob(void* data, const Shape& shape, DType dtype, BlobOptions options = {});

/// A tensor whose elements are unspecified. @several
[[nodiscard]] PLAIT_API Tensor empty(const Shape& size, const TensorOptions& options = {});
/// A tensor of zeros. @several
[[nodiscard]] PLAIT_API Tensor zeros(const Shape& size, const TensorOptions& options = {});
/// A tensor of ones. @several
[[nodiscard]] PLAIT_API Tensor ones(const Shape& size, const TensorOptions& options = {});
/// A tensor of `fill_value` throughout, whose dtype follows it as in `tensor`.
[[nodiscard]] PLAIT_API Tensor full(const Shape& size, Scalar fill_value, const TensorOptions& options = {});

/// `empty`, with the shape and order of dimensions of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor empty_like(const Tensor& input, const TensorOptions& options = {});
/// `zeros`, with the shape and order of dimensions of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor zeros_like(const Tensor& input, const TensorOptions& options = {});
/// `ones`, with the shape and order of dimensions of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor ones_like(const Tensor& input, const TensorOptions& options = {});
/// `full`, with the shape and order of dimensions of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor full_like(const Tensor& input, Scalar fill_value, const TensorOptions& options = {});

/// `start`, `start + step`, ... short of `end`; `int64` if all three are integers. Unless given, `start` is 0 and
/// `step` is 1. Throws ValueError if the steps do not lead towards `end`. @unbound
[[nodiscard]] PLAIT_API Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options = {});
[[nodiscard]] PLAIT_API Tensor arange(Scalar start, Scalar end, const TensorOptions& options = {});
[[nodiscard]] PLAIT_API Tensor arange(Scalar end, const TensorOptions& options = {});

namespace detail {
PLAIT_API Tensor copy_from_host(const void* data, std::size_t count, DType dtype, const Shape& shape,
                                const TensorOptions& options);
PLAIT_API Tensor from_fn(const Shape& shape, DType natural, const TensorOptions& options,
                         const std::function<Scalar(std::span<const std::int64_t>)>& f,
                         const char* operation = "from_fn");
}  // namespace detail

}  // namespace plait
