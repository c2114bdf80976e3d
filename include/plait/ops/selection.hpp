#pragma once

// The rules of `<plait/ops/basic/selection.hpp>` hold here too.

#include <plait/ops/basic/selection.hpp>

namespace plait {

/// As `gather`, with `input` and `indices` broadcast in the other dimensions; with no `dim`, both are flattened.
[[nodiscard]] PLAIT_API Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<Dim> dim = {});

/// A matrix with the vector `input` on a diagonal, or a copy of a diagonal of the matrix `input`.
[[nodiscard]] PLAIT_API Tensor diag(const Tensor& input, std::int64_t diagonal = 0);

}  // namespace plait
