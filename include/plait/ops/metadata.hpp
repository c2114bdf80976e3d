#pragma once

// What a tensor says about its layout, and the calls that change that in all of its handles. Such a call counts as a
// write: no other thread may be using the tensor. Views that were made before keep their own layouts. Inside a
// transform, its arguments cannot be changed so.

#include <plait/arguments.hpp>
#include <plait/storage.hpp>

namespace plait {

/// The dimensions in the order of their memory, outermost first. @method_only
[[nodiscard]] PLAIT_API Shape dim_order(const Tensor& input);
/// Whether the two have one shape.
[[nodiscard]] PLAIT_API bool is_same_size(const Tensor& input, const Tensor& other);
/// Whether the two have the same storage, offset, shape and strides. @method_only
[[nodiscard]] PLAIT_API bool is_set_to(const Tensor& input, const Tensor& tensor);
/// Whether the dtype holds negative numbers.
[[nodiscard]] PLAIT_API bool is_signed(const Tensor& input);
/// Whether the only element is not 0. Throws ShapeError if there is not exactly one.
[[nodiscard]] PLAIT_API bool is_nonzero(const Tensor& input);

/// The dtype in which an elementwise operation combines the two.
[[nodiscard]] PLAIT_API DType result_type(const Operand& tensor, const Operand& other);
/// Whether a result of `from` may be stored in place in `to`: no floating one in an integer, nor that in a bool.
/// @unbound
[[nodiscard]] PLAIT_API bool can_cast(DType from, DType to);

/// Turns `input` into the view that it is named after, with that view's history. Throws AutogradError for a leaf that
/// requires a gradient while recording is on, and for a recorded result while it is off. @method_only
PLAIT_API const Tensor& unsqueeze_(const Tensor& input, Dim dim);
PLAIT_API const Tensor& transpose_(const Tensor& input, Dim dim0, Dim dim1);
PLAIT_API const Tensor& swapdims_(const Tensor& input, Dim dim0, Dim dim1);
PLAIT_API const Tensor& swapaxes_(const Tensor& input, Dim axis0, Dim axis1);
PLAIT_API const Tensor& t_(const Tensor& input);
/// As `unsqueeze_`, for `squeeze`. @unbound
PLAIT_API const Tensor& squeeze_(const Tensor& input, const Dims& dim = {});
/// As `unsqueeze_`, for `as_strided`.
PLAIT_API const Tensor& as_strided_(const Tensor& input, const Shape& size, const Shape& stride,
                                    std::optional<std::int64_t> storage_offset = {});

/// Makes `input` a leaf that requires no gradient and has no tangent.
PLAIT_API const Tensor& detach_(const Tensor& input);

/// Unless it has that shape already, makes `input` dense with it, from where it starts in its storage. Elements beyond
/// the storage's end are unspecified. Throws StorageError if that must grow and is shared or borrowed, and
/// AutogradError if `input` is differentiated. @unbound
PLAIT_API const Tensor& resize_(const Tensor& input, const Shape& size, std::optional<MemoryFormat> memory_format = {});
PLAIT_API const Tensor& resize_as_(const Tensor& input, const Tensor& the_template,
                                   std::optional<MemoryFormat> memory_format = {});

/// Points `input` at the elements of `source`, which has its dtype and device, or at none. Throws AutogradError if that
/// would have to be recorded. @method_only
PLAIT_API const Tensor& set_(const Tensor& input, const Tensor& source);
PLAIT_API const Tensor& set_(const Tensor& input);

}  // namespace plait
