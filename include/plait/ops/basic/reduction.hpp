#pragma once

// A reduction given no dimensions takes them all. `keepdim` leaves each reduced dimension in place with size 1.
// Half-precision sums are kept in float32.

#include <plait/arguments.hpp>

namespace plait {

/// The sum along `dim`, or of everything. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor sum(const Tensor& input, const Dims& dim = {}, Flag keepdim = false,
                                   DTypeOption options = {});
/// The product along `dim`, or of everything. Integers and bools give int64.
[[nodiscard]] PLAIT_API Tensor prod(const Tensor& input, const Dims& dim = {}, Flag keepdim = false,
                                    DTypeOption options = {});
/// The mean along `dim`, or of everything. Needs a floating dtype. The mean of nothing is NaN.
[[nodiscard]] PLAIT_API Tensor mean(const Tensor& input, const Dims& dim = {}, Flag keepdim = false,
                                    DTypeOption options = {});

/// The largest or least values along `dim`, without the indices that PyTorch's `max(dim)` adds. NaN wins, and an empty
/// dimension is a ShapeError. Ties share the gradient evenly, but along one dimension it goes to the first. @unbound
[[nodiscard]] PLAIT_API Tensor max(const Tensor& input, const Dims& dim = {}, Flag keepdim = false);
[[nodiscard]] PLAIT_API Tensor min(const Tensor& input, const Dims& dim = {}, Flag keepdim = false);
/// The largest values along `dim`. NaN wins, and ties share the gradient.
[[nodiscard]] PLAIT_API Tensor amax(const Tensor& input, const Dims& dim = {}, Flag keepdim = false);
/// The least values along `dim`. NaN wins, and ties share the gradient.
[[nodiscard]] PLAIT_API Tensor amin(const Tensor& input, const Dims& dim = {}, Flag keepdim = false);
/// `maximum(input, other)`. @unbound
[[nodiscard]] PLAIT_API Tensor max(const Tensor& input, const Tensor& other);
/// `minimum(input, other)`. @unbound
[[nodiscard]] PLAIT_API Tensor min(const Tensor& input, const Tensor& other);

/// The place of the largest value: of the first NaN, else of the first of ties. With no `dim`, it is a place
/// in the flattened tensor.
[[nodiscard]] PLAIT_API Tensor argmax(const Tensor& input, std::optional<Dim> dim = {}, Flag keepdim = false);
/// The place of the least value, chosen as by `argmax`.
[[nodiscard]] PLAIT_API Tensor argmin(const Tensor& input, std::optional<Dim> dim = {}, Flag keepdim = false);
/// `max` with `argmax`, and `min` with `argmin`. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices max_with_indices(const Tensor& input, Dim dim, Flag keepdim = false);
[[nodiscard]] PLAIT_API ValuesAndIndices min_with_indices(const Tensor& input, Dim dim, Flag keepdim = false);

/// `exp(input)`, scaled to add up to 1 along `dim`. Needs a floating dtype. A row that is all minus infinity gives NaN.
/// @unbound
[[nodiscard]] PLAIT_API Tensor softmax(const Tensor& input, Dim dim = -1, DTypeOption options = {});
/// `log(softmax(input))`, without its underflow. @unbound
[[nodiscard]] PLAIT_API Tensor log_softmax(const Tensor& input, Dim dim = -1, DTypeOption options = {});

}  // namespace plait
