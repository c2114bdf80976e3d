#pragma once

// More ways to view, cut and join tensors. The rules of `<plait/ops/basic/shape.hpp>` hold here too.

#include <plait/ops/basic/shape.hpp>

namespace plait {

/// Another name for `transpose`.
[[nodiscard]] PLAIT_API Tensor swapaxes(const Tensor& input, Dim axis0, Dim axis1);
/// A view with the last two dimensions swapped.
[[nodiscard]] PLAIT_API Tensor adjoint(const Tensor& input);
/// A contiguous vector of the elements, which is a view if `input` is contiguous.
[[nodiscard]] PLAIT_API Tensor ravel(const Tensor& input);
/// `reshape` to the shape of `other`. @method_only
[[nodiscard]] PLAIT_API Tensor reshape_as(const Tensor& input, const Tensor& other);
/// Sums along the dimensions in which `size` broadcasts to `input`. @several @method_only
[[nodiscard]] PLAIT_API Tensor sum_to_size(const Tensor& input, const Shape& size);

/// `input`, or a view with dimensions of size 1 added: `[n]` becomes `[1, n]` or `[1, n, 1]`, and `[m, n]` becomes
/// `[m, n, 1]`. @unbound @no_method
[[nodiscard]] PLAIT_API Tensor atleast_1d(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor atleast_2d(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor atleast_3d(const Tensor& input);

/// The shape to which all of `shapes` broadcast. Throws ShapeError if there is none. @unbound
[[nodiscard]] PLAIT_API Shape broadcast_shapes(const std::vector<Shape>& shapes);
/// Views of the tensors, expanded to one shape. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

/// Views of the given sizes, which must add up to the size of `dim`.
[[nodiscard]] PLAIT_API std::vector<Tensor> split_with_sizes(const Tensor& input, const Shape& split_sizes,
                                                             Dim dim = 0);

/// Views along `dim`: that many, of sizes that differ by at most one, or the slices between those indices.
[[nodiscard]] PLAIT_API std::vector<Tensor> tensor_split(const Tensor& input, const Tensor& tensor_indices_or_sections,
                                                         Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> tensor_split(const Tensor& input, std::int64_t sections, Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> tensor_split(const Tensor& input, const Shape& indices, Dim dim = 0);
/// A braced list is of indices, even if it has only one. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> tensor_split(const Tensor& input,
                                                         std::initializer_list<std::int64_t> indices, Dim dim = 0);

/// `tensor_split` along dimension 0 (`vsplit`), 1 (`hsplit`; 0 for a vector) or 2 (`dsplit`). `sections` must divide
/// it.
[[nodiscard]] PLAIT_API std::vector<Tensor> vsplit(const Tensor& input, std::int64_t sections);
[[nodiscard]] PLAIT_API std::vector<Tensor> hsplit(const Tensor& input, std::int64_t sections);
[[nodiscard]] PLAIT_API std::vector<Tensor> dsplit(const Tensor& input, std::int64_t sections);
[[nodiscard]] PLAIT_API std::vector<Tensor> vsplit(const Tensor& input, const Shape& indices);
[[nodiscard]] PLAIT_API std::vector<Tensor> hsplit(const Tensor& input, const Shape& indices);
[[nodiscard]] PLAIT_API std::vector<Tensor> dsplit(const Tensor& input, const Shape& indices);
/// A braced list is of indices, even if it has only one. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> vsplit(const Tensor& input, std::initializer_list<std::int64_t> indices);
[[nodiscard]] PLAIT_API std::vector<Tensor> hsplit(const Tensor& input, std::initializer_list<std::int64_t> indices);
[[nodiscard]] PLAIT_API std::vector<Tensor> dsplit(const Tensor& input, std::initializer_list<std::int64_t> indices);

/// Joins along dimension 2, after `atleast_3d`.
[[nodiscard]] PLAIT_API Tensor dstack(const std::vector<Tensor>& tensors);
/// Joins along dimension 1, with a vector as one column.
[[nodiscard]] PLAIT_API Tensor column_stack(const std::vector<Tensor>& tensors);

/// A copy reversed along dimension 0.
[[nodiscard]] PLAIT_API Tensor flipud(const Tensor& input);
/// A copy reversed along dimension 1.
[[nodiscard]] PLAIT_API Tensor fliplr(const Tensor& input);
/// A copy turned by `k` right angles, from the first of the two `dims` towards the second. @optional(dims)
[[nodiscard]] PLAIT_API Tensor rot90(const Tensor& input, std::int64_t k = 1, const Dims& dims = Dims{0, 1});

}  // namespace plait
