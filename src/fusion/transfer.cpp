// Copies between the host and a device.

#include "fusion/fusion.hpp"
#include "fusion/observation.hpp"
#include "fusion/pinned.hpp"

namespace plait::fusion {

Array from_host(const void* elements, const Shape& shape, DType dtype, Device device) {
  Array result = empty_array(shape, dtype, device);
  if (result.numel() == 0) return result;
  making_room(device, [&] {
    backend_for(device, result.numel()).upload(result.buffer->memory(), 0, elements, result.buffer->bytes());
  });
  return result;
}

void to_host(const Array& x, void* elements) {
  if (x.numel() == 0) return;
  const Array dense = filled_contiguous(x);
  const std::size_t size = element_size(x.dtype());
  if (!x.device().is_cpu()) ++statistics().downloads;
  backend_for(x.device(), x.numel())
      .download(elements, dense.buffer->memory(), dense.layout.offset * size, x.numel() * size);
}

Array to_device(const Array& x, Device device) {
  if (awaits_observation()) [[unlikely]]
    return observed("to", {&x}, [&] { return to_device(x, device); });
  if (device.is_meta()) return empty_array(x.shape(), x.dtype(), device);
  // This throws, before the host is asked for memory that it may not have.
  if (x.device().is_meta()) to_host(x, nullptr);
  if (x.device().is_cpu()) {
    const Array dense = filled_contiguous(x);
    return from_host(dense.address(), x.shape(), x.dtype(), device);
  }
  Array host = empty_array(x.shape(), x.dtype(), Device());
  to_host(x, host.address());
  if (device == Device()) return host;
  return to_device(host, device);
}

}  // namespace plait::fusion
