#pragma once

#include "array/buffer.hpp"
#include "core/layout.hpp"
#include "ir/program.hpp"

namespace plait {

/// A layout over a storage that is either filled or still pending.
struct Array {
  Ref<Buffer> buffer;
  Layout layout;

  Array() noexcept {}
  Array(Ref<Buffer> buffer, Layout&& layout) noexcept : buffer(std::move(buffer)), layout(std::move(layout)) {}
  Array(Ref<Buffer> buffer, const Layout& layout) : buffer(std::move(buffer)), layout(layout) {}
  /// Row-major, from the start of `buffer`.
  Array(Ref<Buffer> buffer, const Shape& shape) : buffer(std::move(buffer)) { layout.set_dense(shape); }

  const Shape& shape() const { return layout.shape; }
  std::size_t rank() const { return layout.rank(); }
  int64_t numel() const { return layout.numel(); }
  DType dtype() const { return buffer->dtype(); }
  Device device() const { return buffer->device(); }
  /// Whether this is all of its storage, in order.
  bool is_whole() const { return layout.offset == 0 && numel() == buffer->size() && layout.is_contiguous(); }
  /// Of the first element of a filled array, on the CPU or CUDA.
  void* address() const {
    return static_cast<char*>(buffer->memory()) + layout.offset * static_cast<int64_t>(element_size(dtype()));
  }
  /// How a kernel over `target`, to which this filled array broadcasts, reaches it.
  Access access(const Shape& target) const {
    return {buffer->memory(), dtype(), layout.offset, layout.broadcast_strides(target)};
  }
};

/// An array, or if that is null a number.
struct Argument {
  const Array* array = nullptr;
  Scalar number;
};

/// An elementwise operation. Arrays are cast to `operands` (the condition of `where` aside), and numbers only to its
/// compute type, so that they keep their range.
struct Formula {
  Op op;
  DType operands;
  DType result;
};

/// Row-major, with unspecified elements.
inline Array empty_array(const Shape& shape, DType dtype, Device device) {
  return {Buffer::allocate(dtype, numel(shape), device), shape};
}

}  // namespace plait
