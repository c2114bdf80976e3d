#pragma once

// The rules of `<plait/ops/basic/creation.hpp>` hold here too.

#include <initializer_list>
#include <string_view>

#include <plait/ops/basic/creation.hpp>

namespace plait {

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
