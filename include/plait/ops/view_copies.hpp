#pragma once

// Views for code that shares and overwrites nothing: copies of a view, and copies with a view replaced.

#include <plait/arguments.hpp>

namespace plait {

/// A row-major copy of `narrow`.
[[nodiscard]] PLAIT_API Tensor narrow_copy(const Tensor& input, Dim dim, std::int64_t start, std::int64_t length);

/// A row-major copy of the view that it is named after. @no_method
[[nodiscard]] PLAIT_API Tensor alias_copy(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor detach_copy(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor view_copy(const Tensor& input, const Shape& size);
[[nodiscard]] PLAIT_API Tensor view_copy(const Tensor& input, DType dtype);
[[nodiscard]] PLAIT_API Tensor squeeze_copy(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor squeeze_copy(const Tensor& input, const Dims& dim);
[[nodiscard]] PLAIT_API Tensor unsqueeze_copy(const Tensor& input, Dim dim);
[[nodiscard]] PLAIT_API Tensor t_copy(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor transpose_copy(const Tensor& input, Dim dim0, Dim dim1);
[[nodiscard]] PLAIT_API Tensor permute_copy(const Tensor& input, const Dims& dims);
[[nodiscard]] PLAIT_API Tensor expand_copy(const Tensor& input, const Shape& size);

/// A row-major copy of the part that it is named after. @no_method
[[nodiscard]] PLAIT_API Tensor select_copy(const Tensor& input, Dim dim, std::int64_t index);
[[nodiscard]] PLAIT_API Tensor slice_copy(const Tensor& input, Dim dim = 0, std::optional<std::int64_t> start = {},
                                          std::optional<std::int64_t> end = {}, std::int64_t step = 1);
[[nodiscard]] PLAIT_API Tensor diagonal_copy(const Tensor& input, std::int64_t offset = 0, Dim dim1 = 0, Dim dim2 = 1);
[[nodiscard]] PLAIT_API Tensor unfold_copy(const Tensor& input, Dim dimension, std::int64_t size, std::int64_t step);
[[nodiscard]] PLAIT_API Tensor as_strided_copy(const Tensor& input, const Shape& size, const Shape& stride,
                                               std::optional<std::int64_t> storage_offset = {});

/// Row-major copies of the pieces that it is named after. @no_method
[[nodiscard]] PLAIT_API std::vector<Tensor> split_copy(const Tensor& input, std::int64_t split_size, Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> split_with_sizes_copy(const Tensor& input, const Shape& split_sizes,
                                                                  Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> unbind_copy(const Tensor& input, Dim dim = 0);

/// A copy of `input` with `src` in place of the view that it is named after, whose shape `src` must have.
[[nodiscard]] PLAIT_API Tensor select_scatter(const Tensor& input, const Tensor& src, Dim dim, std::int64_t index);
[[nodiscard]] PLAIT_API Tensor slice_scatter(const Tensor& input, const Tensor& src, Dim dim = 0,
                                             std::optional<std::int64_t> start = {},
                                             std::optional<std::int64_t> end = {}, std::int64_t step = 1);
[[nodiscard]] PLAIT_API Tensor diagonal_scatter(const Tensor& input, const Tensor& src, std::int64_t offset = 0,
                                                Dim dim1 = 0, Dim dim2 = 1);
[[nodiscard]] PLAIT_API Tensor as_strided_scatter(const Tensor& input, const Tensor& src, const Shape& size,
                                                  const Shape& stride, std::optional<std::int64_t> storage_offset = {});

}  // namespace plait
