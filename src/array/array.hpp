#pragma once

#include "array/buffer.hpp"
#include "core/layout.hpp"
#include "ir/program.hpp"

namespace plait {

/// A dtype and a layout over a storage that is either filled or still pending. The layout counts elements of that
/// dtype, which need not be the one that the storage was made in.
struct Array {
  Ref<Buffer> buffer;
  Layout layout;

  Array() noexcept {}
  /// With a layout still to be filled in.
  Array(Ref<Buffer> buffer, DType dtype) noexcept : buffer(std::move(buffer)), dtype_(dtype) {}
  Array(Ref<Buffer> buffer, DType dtype, Layout layout) noexcept
      : buffer(std::move(buffer)), layout(std::move(layout)), dtype_(dtype) {}

  // These take the dtype that `buffer` was made in. For the storage of another array, use its `with_layout`.
  Array(Ref<Buffer> buffer, Layout&& layout) noexcept
      : buffer(std::move(buffer)), layout(std::move(layout)), dtype_(this->buffer->dtype()) {}
  Array(Ref<Buffer> buffer, const Layout& layout)
      : buffer(std::move(buffer)), layout(layout), dtype_(this->buffer->dtype()) {}
  /// Row-major, from the start of `buffer`.
  Array(Ref<Buffer> buffer, const Shape& shape) : buffer(std::move(buffer)), dtype_(this->buffer->dtype()) {
    layout.set_dense(shape);
  }

  /// Other elements of the same storage, in the same dtype.
  Array with_layout(Layout other) const { return {buffer, dtype_, std::move(other)}; }

  const Shape& shape() const { return layout.shape; }
  std::size_t rank() const { return layout.rank(); }
  int64_t numel() const { return layout.numel(); }
  DType dtype() const { return dtype_; }
  Device device() const { return buffer->device(); }
  /// How many elements of this dtype the storage has room for.
  int64_t capacity() const { return static_cast<int64_t>(buffer->bytes() / element_size(dtype_)); }
  /// Whether the elements take as many bytes as the storage has.
  bool is_as_large_as_storage() const { return numel() * element_size(dtype_) == buffer->bytes(); }
  /// Whether this is all of its storage, in order.
  bool is_whole() const { return layout.offset == 0 && is_as_large_as_storage() && layout.is_contiguous(); }
  /// Whether this reads the bytes of its storage as another dtype than they were made in.
  bool reinterprets() const { return dtype_ != buffer->dtype(); }
  /// Whether the two are the same elements of the same storage.
  bool lies_on(const Array& other) const {
    return buffer == other.buffer && dtype_ == other.dtype_ && layout == other.layout;
  }
  /// Of the first element of a filled array, on the CPU or CUDA.
  void* address() const {
    return static_cast<char*>(buffer->memory()) + layout.offset * static_cast<int64_t>(element_size(dtype()));
  }
  /// For a kernel that takes this filled array as dense.
  Access start() const { return {buffer->memory(), dtype(), layout.offset, {}}; }
  /// How a kernel over `target`, to which this filled array broadcasts, reaches it.
  Access access(const Shape& target) const {
    return {buffer->memory(), dtype(), layout.offset, layout.broadcast_strides(target)};
  }

 private:
  DType dtype_ = bool_;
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
