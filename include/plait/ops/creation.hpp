#pragma once

// The rules of `<plait/ops/basic/creation.hpp>` hold here too.

#include <initializer_list>
#include <string_view>

#include <plait/ops/basic/creation.hpp>

namespace plait {

/// `empty` with the given strides, none negative, on a storage that is just large enough.
[[nodiscard]] PLAIT_API Tensor empty_strided(const Shape& size, const Shape& stride, const TensorOptions& options = {});
/// `empty_strided`, with the dtype and device of `input` unless told. @method_only
[[nodiscard]] PLAIT_API Tensor new_empty_strided(const Tensor& input, const Shape& size, const Shape& stride,
                                                 const TensorOptions& options = {});
/// `empty`, whose dimensions lie in memory in the order of `physical_layout`, outermost first.
[[nodiscard]] PLAIT_API Tensor empty_permuted(const Shape& size, const Dims& physical_layout,
                                              const TensorOptions& options = {});
/// A 0-d tensor of `s`, in the default dtype unless told.
[[nodiscard]] PLAIT_API Tensor scalar_tensor(Scalar s, const TensorOptions& options = {});

/// As `arange`, with `end` included if a step meets it, and in the default dtype unless told. Python calls it `range`.
/// @unbound
[[nodiscard]] PLAIT_API Tensor closed_range(double start, double end, double step = 1,
                                            const TensorOptions& options = {});
/// `steps` evenly spaced numbers, both ends included.
[[nodiscard]] PLAIT_API Tensor linspace(double start, double end, std::int64_t steps,
                                        const TensorOptions& options = {});
/// `base` to the power of `linspace(start, end, steps)`.
[[nodiscard]] PLAIT_API Tensor logspace(double start, double end, std::int64_t steps, double base = 10.0,
                                        const TensorOptions& options = {});
/// A matrix with ones on the diagonal, and zeros elsewhere. @unbound
[[nodiscard]] PLAIT_API Tensor eye(std::int64_t size, const TensorOptions& options = {});
[[nodiscard]] PLAIT_API Tensor eye(std::int64_t rows, std::int64_t columns, const TensorOptions& options = {});

/// Refused, because `{}` looks like the options and would be the number 0.
void eye(std::int64_t, std::initializer_list<std::nullptr_t>) = delete;
void logspace(double, double, std::int64_t, std::initializer_list<std::nullptr_t>) = delete;

struct MeshgridOptions {
  /// `"ij"`, or `"xy"` to swap the first two dimensions.
  std::string_view indexing = "ij";
};
/// Views of each vector, repeated along the dimensions of the others. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridOptions options = {});

}  // namespace plait
