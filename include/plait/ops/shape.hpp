#pragma once

// A function that is called a view returns a tensor on the same storage, so a write to one shows in the other.

#include <plait/arguments.hpp>

namespace plait {

/// A view with the same elements in `shape`, in which one size may be -1. Throws ShapeError if that needs a copy.
[[nodiscard]] PLAIT_API Tensor view(const Tensor& x, const Shape& shape);
/// `view` in the shape of `other`.
[[nodiscard]] PLAIT_API Tensor view_as(const Tensor& x, const Tensor& other);
/// As `view`, but copies when it must.
[[nodiscard]] PLAIT_API Tensor reshape(const Tensor& x, const Shape& shape);
/// Reshapes dimensions `first` to `last`, both included, into one.
[[nodiscard]] PLAIT_API Tensor flatten(const Tensor& x, Dim first = 0, Dim last = -1);
/// A view with dimension `dim` split into `sizes`, of which one may be -1.
[[nodiscard]] PLAIT_API Tensor unflatten(const Tensor& x, Dim dim, const Shape& sizes);
/// A view without those of `dims` (or of all dimensions) whose size is 1.
[[nodiscard]] PLAIT_API Tensor squeeze(const Tensor& x, const Dims& dims = {});
/// A view with a new dimension of size 1 at `dim`.
[[nodiscard]] PLAIT_API Tensor unsqueeze(const Tensor& x, Dim dim);

/// A view with dimensions `a` and `b` swapped.
[[nodiscard]] PLAIT_API Tensor transpose(const Tensor& x, Dim a, Dim b);
/// A view of a matrix transposed; fewer dimensions stay as they are, and more are a DimensionError.
[[nodiscard]] PLAIT_API Tensor transpose(const Tensor& x);
[[nodiscard]] PLAIT_API Tensor t(const Tensor& x);
/// A view whose dimension `i` is `x`'s `dims[i]`.
[[nodiscard]] PLAIT_API Tensor permute(const Tensor& x, const Dims& dims);
/// A view with each of `source` moved to its `destination`, and the other dimensions in their order.
[[nodiscard]] PLAIT_API Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination);

/// A view that repeats dimensions of size 1 and adds leading ones; -1 keeps a size.
[[nodiscard]] PLAIT_API Tensor expand(const Tensor& x, const Shape& shape);
/// `expand` to the shape of `other`.
[[nodiscard]] PLAIT_API Tensor expand_as(const Tensor& x, const Tensor& other);
/// Another name for `expand`.
[[nodiscard]] PLAIT_API Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// A view of `length` places along `dim`, from `start`. Throws IndexError if they are out of range.
[[nodiscard]] PLAIT_API Tensor narrow(const Tensor& x, Dim dim, std::int64_t start, std::int64_t length);
/// A view of place `index` along `dim`, without that dimension. Throws IndexError if it is out of range.
[[nodiscard]] PLAIT_API Tensor select(const Tensor& x, Dim dim, std::int64_t index);
/// A view of a diagonal, as the last dimension; a positive `offset` lies above the main one.
[[nodiscard]] PLAIT_API Tensor diagonal(const Tensor& x, std::int64_t offset = 0, Dim dim1 = 0, Dim dim2 = 1);
/// A view of the windows of `size` along `dim`, `step` apart; the last dimension runs within a window.
[[nodiscard]] PLAIT_API Tensor unfold(const Tensor& x, Dim dim, std::int64_t size, std::int64_t step);
/// A view of `x`'s storage with the given layout. Throws StorageError if it reaches outside.
[[nodiscard]] PLAIT_API Tensor as_strided(const Tensor& x, const Shape& shape, const Shape& strides,
                                          std::optional<std::int64_t> offset = {});

/// Views of `size` places each along `dim`; the last may be shorter.
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& x, std::int64_t size, Dim dim = 0);
/// Views of the given sizes, which must add up to the size of `dim`.
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> sizes,
                                                  Dim dim = 0);
/// At most `count` views of equal size, but for the last.
[[nodiscard]] PLAIT_API std::vector<Tensor> chunk(const Tensor& x, std::int64_t count, Dim dim = 0);
/// A view of each place along `dim`.
[[nodiscard]] PLAIT_API std::vector<Tensor> unbind(const Tensor& x, Dim dim = 0);

/// Joins tensors along a dimension that they have. Throws ShapeError if they differ in another.
[[nodiscard]] PLAIT_API Tensor cat(const std::vector<Tensor>& parts, Dim dim = 0);
/// Joins tensors of one shape along a new dimension.
[[nodiscard]] PLAIT_API Tensor stack(const std::vector<Tensor>& parts, Dim dim = 0);
/// Joins vectors end to end, and anything larger along dimension 1.
[[nodiscard]] PLAIT_API Tensor hstack(const std::vector<Tensor>& parts);
/// Joins along dimension 0, with a vector as one row.
[[nodiscard]] PLAIT_API Tensor vstack(const std::vector<Tensor>& parts);

/// `counts[d]` copies of `x` along each dimension; extra counts add leading dimensions.
[[nodiscard]] PLAIT_API Tensor repeat(const Tensor& x, const Shape& counts);
/// As `repeat`, with missing leading counts taken as 1.
[[nodiscard]] PLAIT_API Tensor tile(const Tensor& x, const Shape& counts);
/// Repeats each place along `dim` (or each element) where it stands; `repeats` is one count, or one for each place.
[[nodiscard]] PLAIT_API Tensor repeat_interleave(const Tensor& x, const Operand& repeats, std::optional<Dim> dim = {});
/// Rotates by each of `shifts` along its dimension; with no `dims`, through all elements in order.
[[nodiscard]] PLAIT_API Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims = {});
/// A copy reversed along `dims`.
[[nodiscard]] PLAIT_API Tensor flip(const Tensor& x, const Dims& dims);

/// A dense copy that keeps the order of dimensions in memory. Gradients flow through it.
[[nodiscard]] PLAIT_API Tensor clone(const Tensor& x);
/// `x` if it is contiguous, else a row-major copy.
[[nodiscard]] PLAIT_API Tensor contiguous(const Tensor& x);
/// A tensor on the same storage, cut from the gradient history.
[[nodiscard]] PLAIT_API Tensor detach(const Tensor& x);

}  // namespace plait
