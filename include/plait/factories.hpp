#pragma once

// The factories that are templates.

#include <memory>
#include <span>
#include <vector>

#include <plait/tensor.hpp>

namespace plait {

/// A copy of `values`, which are in row-major order; the dtype is `T`'s unless told.
template <Element T>
[[nodiscard]] Tensor tensor(const std::vector<T>& values, const Shape& shape, const TensorOptions& options = {}) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_from_host(bytes.data(), bytes.size(), bool_, shape, options);
  } else {
    return detail::copy_from_host(values.data(), values.size(), dtype_of<T>, shape, options);
  }
}

/// A copy of `values`, with one dimension.
template <Element T>
[[nodiscard]] Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(values, Shape{static_cast<std::int64_t>(values.size())}, options);
}

/// A CPU tensor over the caller's memory, which must outlive it; the dtype is `T`'s.
template <Element T>
[[nodiscard]] Tensor from_blob(T* data, const Shape& shape, BlobOptions options = {}) {
  return from_blob(static_cast<void*>(data), shape, dtype_of<T>, std::move(options));
}

/// Calls `f(index)` for each element in row-major order, where `index[d]` is its place along dimension `d`. The dtype
/// is that of `f`'s result unless told.
template <class F>
[[nodiscard]] Tensor from_fn(const Shape& shape, F f, const TensorOptions& options = {}) {
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, std::span<const std::int64_t>>>;
  return detail::from_fn(shape, dtype_of<Result>, options, std::ref(f));
}

#define PLAIT_FACTORY(name)                                                                   \
  template <Integer First, Integer... Rest>                                                   \
  [[nodiscard]] Tensor name(First first, Rest... rest) {                                      \
    return name(Shape{static_cast<std::int64_t>(first), static_cast<std::int64_t>(rest)...}); \
  }
/// These also take their sizes as several numbers, as in `zeros(2, 3)`.
PLAIT_FACTORY(empty)
PLAIT_FACTORY(zeros)
PLAIT_FACTORY(ones)
#ifndef PLAIT_BASIC_OPERATIONS_ONLY
PLAIT_FACTORY(rand)
PLAIT_FACTORY(randn)
#endif
#undef PLAIT_FACTORY

}  // namespace plait
