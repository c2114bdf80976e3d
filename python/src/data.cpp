// What plait.utils.data needs in order to pass tensors between processes without copying them again.

#include <sys/mman.h>

#include <plait/factories.hpp>

#include "conversions.hpp"
#include "core/dtypes.hpp"
#include "define.hpp"
#include "numpy.hpp"

namespace plait::python {
namespace {

/// A buffer of the elements of `x`, in row-major order.
nb::object buffer_of_elements(In x) {
  const Tensor dense = without_python([&] { return x.detach().cpu().contiguous(); });
  const void* elements = without_python(
      [&] { return visit_dtype(x.dtype(), [&]<class T>(T) -> const void* { return dense.data<const T>(); }); });
  const auto size = static_cast<std::int64_t>(x.numel() * x.element_size());
  return lend(from_blob(const_cast<void*>(elements), {size}, uint8, {{}, [dense](void*) {}}));
}

Tensor tensor_on_buffer(nb::handle buffer, const Shape& shape, DType dtype) {
  const auto view = share_with_library(nb::module_::import_("builtins").attr("memoryview")(buffer));
  const Py_buffer& memory = *PyMemoryView_GET_BUFFER(view->ptr());
  Tensor x = from_blob(memory.buf, shape, dtype, {{}, [view](void*) {}, memory.readonly != 0});
  if (PyBuffer_IsContiguous(&memory, 'C') == 0 || memory.len != x.numel() * x.element_size())
    fail<ValueError>("DataLoader: {} bytes are not a tensor of shape {} and {}", memory.len, shape, dtype);
  return x;
}

/// Python's own mmap would keep a descriptor open for each batch that the program keeps.
nb::object map_privately(int descriptor, std::int64_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) fail<StorageError>("DataLoader: cannot map a batch of {} bytes", size);
  return lend(from_blob(start, {size}, uint8, {{}, [size](void* mapped) { munmap(mapped, size); }}));
}

}  // namespace

void bind_data(Operations operations) {
  nb::module_& module = operations.module();
  module.def("buffer_of_elements", &buffer_of_elements);
  module.def("tensor_on_buffer", &tensor_on_buffer);
  module.def("map_privately", &map_privately);
}

}  // namespace plait::python
