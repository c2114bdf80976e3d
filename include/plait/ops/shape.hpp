#pragma once

// The rules of `<plait/ops/basic/shape.hpp>` hold here too.

#include <plait/ops/basic/shape.hpp>

namespace plait {

/// Another name for `expand`. @several
[[nodiscard]] PLAIT_API Tensor broadcast_to(const Tensor& input, const Shape& size);

/// A view of the windows of `size` along `dimension`, `step` apart; the last dimension runs within a window.
/// @method_only
[[nodiscard]] PLAIT_API Tensor unfold(const Tensor& input, Dim dimension, std::int64_t size, std::int64_t step);

/// Joins vectors end to end, and anything larger along dimension 1.
[[nodiscard]] PLAIT_API Tensor hstack(const std::vector<Tensor>& tensors);
/// Joins along dimension 0, with a vector as one row. @alias(row_stack)
[[nodiscard]] PLAIT_API Tensor vstack(const std::vector<Tensor>& tensors);

/// `repeats[d]` copies of `input` along each dimension; extra counts add leading dimensions. @several @method_only
[[nodiscard]] PLAIT_API Tensor repeat(const Tensor& input, const Shape& repeats);
/// As `repeat`, with missing leading counts taken as 1. @several
[[nodiscard]] PLAIT_API Tensor tile(const Tensor& input, const Shape& dims);
/// Rotates by each of `shifts` along its dimension; with no `dims`, through all elements in order.
[[nodiscard]] PLAIT_API Tensor roll(const Tensor& input, const Dims& shifts, const Dims& dims = {});

}  // namespace plait
