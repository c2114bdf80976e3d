// Tensors on memory that others own.

#include "primitives/host/foreign.hpp"

#include <cstdint>

#include "core/limits.hpp"
#include "primitives/common.hpp"

namespace plait {

Tensor borrow(const char* name, void* data, const Shape& shape, const std::optional<Shape>& strides, DType dtype,
              Device device, std::function<void()> release) {
  check_shape(name, shape);
  check_dtype(dtype);
  // The memory has no stated length: checking against a vast one catches strides that overflow.
  Layout layout{shape, strides ? *strides : dense_strides(shape), kMostElements};
  check_within(name, layout, 2 * kMostElements);
  layout.offset = 0;
  const auto size = static_cast<int64_t>(element_size(dtype));
  if (data == nullptr && layout.numel() > 0) fail<ValueError>("{}: the pointer is null", name);
  if (reinterpret_cast<std::uintptr_t>(data) % size != 0)
    fail<ValueError>("{}: the pointer is not aligned for {}", name, dtype);

  const auto [first, last] = layout.numel() > 0 ? layout.reach() : Layout::Reach{0, -1};
  layout.offset = -first;
  void* start = static_cast<char*>(data) + first * size;
  return wrap({Buffer::foreign(dtype, last - first + 1, device, start, std::move(release)), std::move(layout)});
}

Tensor from_blob(void* data, const Shape& shape, DType dtype, BlobOptions options) {
  Tensor x =
      borrow("from_blob", data, shape, options.strides, dtype, Device(), [data, deleter = std::move(options.deleter)] {
        if (deleter) deleter(data);
      });
  array_of(x).buffer->read_only = options.read_only;
  return x;
}

}  // namespace plait
