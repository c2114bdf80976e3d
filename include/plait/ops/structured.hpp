#pragma once

// Tensors with a pattern: diagonal matrices, tables of choices, and lists of places.

#include <plait/arguments.hpp>

namespace plait {

/// Matrices in dimensions `dim1` and `dim2`, with the last dimension of `input` on a diagonal and zeros elsewhere.
[[nodiscard]] PLAIT_API Tensor diag_embed(const Tensor& input, std::int64_t offset = 0, Dim dim1 = -2, Dim dim2 = -1);
/// A matrix with all the elements of `input` on a diagonal.
[[nodiscard]] PLAIT_API Tensor diagflat(const Tensor& input, std::int64_t offset = 0);
/// A matrix with the given ones along its diagonal. A vector is one row. @unbound
[[nodiscard]] PLAIT_API Tensor block_diag(const std::vector<Tensor>& tensors);
/// For each element of the vector `x`, a row of its first powers, which fall to the 0th unless `increasing`. It is
/// square unless told, and integers give int64. @unbound
[[nodiscard]] PLAIT_API Tensor vander(const Tensor& x, std::optional<std::int64_t> columns = {},
                                      Flag increasing = false);

/// A row for each way to take one element of each vector. A single vector is returned as it is. @unbound
[[nodiscard]] PLAIT_API Tensor cartesian_prod(const std::vector<Tensor>& tensors);
/// A row for each way to take `r` elements of a vector in their order. @no_method
[[nodiscard]] PLAIT_API Tensor combinations(const Tensor& input, std::int64_t r = 2, Flag with_replacement = false);

/// The rows and the columns, as `[2, n]`, of what `tril` or `triu` keeps of a matrix; int64 unless told.
/// @without(requires_grad)
[[nodiscard]] PLAIT_API Tensor tril_indices(std::int64_t row, std::int64_t col, std::int64_t offset = 0,
                                            const TensorOptions& options = {});
[[nodiscard]] PLAIT_API Tensor triu_indices(std::int64_t row, std::int64_t col, std::int64_t offset = 0,
                                            const TensorOptions& options = {});

/// For each dimension of `shape`, the coordinates of the row-major places `indices`, which wrap round. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> unravel_index(const Tensor& indices, const Shape& shape);
/// Another name for `nonzero`.
[[nodiscard]] PLAIT_API Tensor argwhere(const Tensor& input);
/// The first `size` rows of `nonzero`, and rows of `fill_value` if there are fewer. It works under `vmap`, and does not
/// wait for a GPU.
[[nodiscard]] PLAIT_API Tensor nonzero_static(const Tensor& input, std::int64_t size, std::int64_t fill_value = -1);

}  // namespace plait
