#include "primitives/storage/memory_format.hpp"

#include "primitives/common.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// Of the two formats with the channels last.
int64_t rank_in(MemoryFormat format) { return format == MemoryFormat::channels_last ? 4 : 5; }

Tensor copy_in(const char* operation, MemoryFormat format, In x) {
  Tensor y = copy_with_strides(x, strides_in(operation, format, x.shape()));
  record_elementwise(operation, y, wrt(x, pass_through));
  return y;
}

}  // namespace

Shape strides_in(const char* operation, MemoryFormat format, const Shape& shape) {
  if (format == MemoryFormat::contiguous_format) return dense_strides(shape);
  if (format == MemoryFormat::preserve_format)
    fail<ValueError>("{}: preserve_format names no order of dimensions; choose another memory format", operation);
  if (std::ssize(shape) != rank_in(format))
    fail<DimensionError>("{}: channels_last is for 4 dimensions and channels_last_3d for 5, but the shape is {}",
                         operation, shape);
  return Blueprint{shape, bool_, Device(), true}.strides();
}

MemoryFormat apparent_format(In x) {
  if (x.ndim() != 4 && x.ndim() != 5) return MemoryFormat::contiguous_format;
  const MemoryFormat last = x.ndim() == 4 ? MemoryFormat::channels_last : MemoryFormat::channels_last_3d;
  const bool was_made_so = x.strides() == strides_in("to", last, x.shape()) && x.strides() != dense_strides(x.shape());
  return has_channels_last(x) || was_made_so ? last : MemoryFormat::contiguous_format;
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::contiguous_format || format == MemoryFormat::preserve_format) return is_contiguous();
  if (ndim() != rank_in(format)) return false;
  const Shape dense = strides_in("is_contiguous", format, shape());
  for (std::size_t d = 0; d < dense.size(); ++d)
    if (shape()[d] != 1 && strides()[d] != dense[d]) return false;
  return true;
}

Tensor Tensor::to(MemoryFormat format) const {
  const bool stays = format == MemoryFormat::preserve_format || format == apparent_format(*this);
  return stays ? *this : copy_in("to", format, *this);
}

Tensor clone(In x, MemoryFormat format) {
  return format == MemoryFormat::preserve_format ? clone(x) : copy_in("clone", format, x);
}

Tensor contiguous(In x, MemoryFormat format) { return x.is_contiguous(format) ? x : copy_in("contiguous", format, x); }

}  // namespace plait
