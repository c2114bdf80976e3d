#pragma once

// A function that is called a view returns a tensor on the same storage, so a write to one shows in the other.

#include <initializer_list>

#include <plait/arguments.hpp>

namespace plait {

/// A view with the same elements in the shape `size`, in which one size may be -1. Throws ShapeError if that needs a
/// copy. @several @method_only
[[nodiscard]] PLAIT_API Tensor view(const Tensor& input, const Shape& size);
/// A view of the same bytes as `dtype`, with no gradient history. If its elements have another size, so does the last
/// dimension, which must be dense and divide evenly. @method_only
[[nodiscard]] PLAIT_API Tensor view(const Tensor& input, DType dtype);
/// `view` in the shape of `other`. @method_only
[[nodiscard]] PLAIT_API Tensor view_as(const Tensor& input, const Tensor& other);
/// As `view`, but copies when it must. @several
[[nodiscard]] PLAIT_API Tensor reshape(const Tensor& input, const Shape& shape);
/// Reshapes dimensions `start_dim` to `end_dim`, both included, into one.
[[nodiscard]] PLAIT_API Tensor flatten(const Tensor& input, Dim start_dim = 0, Dim end_dim = -1);
/// A view with dimension `dim` split into `sizes`, of which one may be -1.
[[nodiscard]] PLAIT_API Tensor unflatten(const Tensor& input, Dim dim, const Shape& sizes);
/// A view without those of `dim` (or of all dimensions) whose size is 1. @unbound
[[nodiscard]] PLAIT_API Tensor squeeze(const Tensor& input, const Dims& dim = {});
/// A view with a new dimension of size 1 at `dim`.
[[nodiscard]] PLAIT_API Tensor unsqueeze(const Tensor& input, Dim dim);

/// A view with dimensions `dim0` and `dim1` swapped. @alias(swapdims)
[[nodiscard]] PLAIT_API Tensor transpose(const Tensor& input, Dim dim0, Dim dim1);
/// A view of a matrix transposed; fewer dimensions stay as they are, and more are a DimensionError.
[[nodiscard]] PLAIT_API Tensor transpose(const Tensor& input);
[[nodiscard]] PLAIT_API Tensor t(const Tensor& input);
/// A view whose dimension `i` is `input`'s `dims[i]`. @several
[[nodiscard]] PLAIT_API Tensor permute(const Tensor& input, const Dims& dims);
/// A view with each of `source` moved to its `destination`, and the other dimensions in their order. @alias(moveaxis)
[[nodiscard]] PLAIT_API Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination);

/// A view that repeats dimensions of size 1 and adds leading ones; -1 keeps a size. @several @method_only
[[nodiscard]] PLAIT_API Tensor expand(const Tensor& input, const Shape& size);
/// `expand` to the shape of `other`. @method_only
[[nodiscard]] PLAIT_API Tensor expand_as(const Tensor& input, const Tensor& other);

/// A view of `length` places along `dim`, from `start`. Throws IndexError if they are out of range.
[[nodiscard]] PLAIT_API Tensor narrow(const Tensor& input, Dim dim, std::int64_t start, std::int64_t length);
/// A view of place `index` along `dim`, without that dimension. Throws IndexError if it is out of range.
[[nodiscard]] PLAIT_API Tensor select(const Tensor& input, Dim dim, std::int64_t index);
/// A view of a diagonal, as the last dimension; a positive `offset` lies above the main one.
[[nodiscard]] PLAIT_API Tensor diagonal(const Tensor& input, std::int64_t offset = 0, Dim dim1 = 0, Dim dim2 = 1);
/// A view of `input`'s storage with the given layout. Throws StorageError if it reaches outside.
[[nodiscard]] PLAIT_API Tensor as_strided(const Tensor& input, const Shape& size, const Shape& stride,
                                          std::optional<std::int64_t> storage_offset = {});

/// Views of `size` places each along `dim`; the last may be shorter. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& input, std::int64_t size, Dim dim = 0);
/// Views of the given sizes, which must add up to the size of `dim`. @unbound
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& input, const Shape& sizes, Dim dim = 0);
[[nodiscard]] PLAIT_API std::vector<Tensor> split(const Tensor& input, std::initializer_list<std::int64_t> sizes,
                                                  Dim dim = 0);
/// At most `chunks` views of equal size, but for the last.
[[nodiscard]] PLAIT_API std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, Dim dim = 0);
/// A view of each place along `dim`.
[[nodiscard]] PLAIT_API std::vector<Tensor> unbind(const Tensor& input, Dim dim = 0);

/// Joins tensors along a dimension that they have. Throws ShapeError if they differ in another.
/// @alias(concat, concatenate)
[[nodiscard]] PLAIT_API Tensor cat(const std::vector<Tensor>& tensors, Dim dim = 0);
/// Joins tensors of one shape along a new dimension.
[[nodiscard]] PLAIT_API Tensor stack(const std::vector<Tensor>& tensors, Dim dim = 0);

/// Each `i`, `repeats[i]` times, in the dtype of `repeats`. @unbound @no_method
[[nodiscard]] PLAIT_API Tensor repeat_interleave(const Tensor& repeats);
/// Repeats each place along `dim` (or each element) where it stands; `repeats` is one count, or one for each place.
/// @unbound
[[nodiscard]] PLAIT_API Tensor repeat_interleave(const Tensor& input, const Operand& repeats,
                                                 std::optional<Dim> dim = {});
/// A copy reversed along `dims`. @several
[[nodiscard]] PLAIT_API Tensor flip(const Tensor& input, const Dims& dims);

/// A dense copy that keeps the order of dimensions in memory. Gradients flow through it.
[[nodiscard]] PLAIT_API Tensor clone(const Tensor& input);
/// A dense copy in the given format. @unbound
[[nodiscard]] PLAIT_API Tensor clone(const Tensor& input, MemoryFormat memory_format);
/// `input` if it is contiguous, else a row-major copy. @method_only
[[nodiscard]] PLAIT_API Tensor contiguous(const Tensor& input);
/// `input` if it is contiguous in the given format, else a copy that is. @unbound
[[nodiscard]] PLAIT_API Tensor contiguous(const Tensor& input, MemoryFormat memory_format);
/// A tensor on the same storage, cut from the gradient history.
[[nodiscard]] PLAIT_API Tensor detach(const Tensor& input);

}  // namespace plait
