// Storages, and tensors that are pointed at them.

#include <plait/ops/metadata.hpp>

#include "conversions.hpp"
#include "core/layout.hpp"
#include "core/limits.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

/// `storage` itself if it is on `device` already.
Storage storage_on(const Storage& storage, Device device) {
  return without_python([&] { return flat_tensor(storage).to(device).storage(); });
}

std::uintptr_t address_of(In x) { return reinterpret_cast<std::uintptr_t>(x.data_ptr()); }

In set_to_part(In x, const Storage& storage, std::int64_t offset, const Shape& size, Maybe<Shape> stride) {
  check_shape("set_", size);
  const bool has_strides = stride && !stride->empty();
  return set_(x, Tensor(storage.view(x.dtype()), size, has_strides ? *stride : dense_strides(size), offset));
}

void bind_set(Operations& operations) {
  const char* doc = "Points this tensor at a storage, or at a part of it, read in this tensor's dtype.";
  const auto stride = "stride"_a = nb::none();
  operations.method(
      "set_", doc, +[](In x, const Storage& source) -> In { return set_(x, flat_tensor(source.view(x.dtype()))); },
      "input"_a, "source"_a);
  operations.method(
      "set_", doc,
      +[](In x, const Storage& source, Dim offset, const Shape& size, Maybe<Shape> stride) -> In {
        return set_to_part(x, source, offset, size, stride);
      },
      "input"_a, "source"_a, "storage_offset"_a, "size"_a, stride);
  operations.method(
      "set_", "Points this tensor at a part of the storage of `source`, counted from its first element.",
      +[](In x, In source, Dim offset, const Shape& size, Maybe<Shape> stride) -> In {
        if (offset < 0) fail<StorageError>("set_: the offset must not be negative, but is {}", std::int64_t{offset});
        const std::int64_t start = source.offset() + std::min<std::int64_t>(offset, kMostElements);
        return set_to_part(x, source.storage(), start, size, stride);
      },
      "input"_a, "source"_a, "storage_offset"_a, "size"_a, stride);
}

}  // namespace

void bind_storage(TensorClass& type, Operations& operations) {
  const char* address_doc = "The address of the first element, or 0. Operations on this storage are then not deferred.";
  nb::class_<Storage>(operations.module(), "Storage", "The run of elements that a tensor and its views share.")
      .def_prop_ro("dtype", &Storage::dtype, "The type of the elements.")
      .def_prop_ro("device", &Storage::device, "Where the elements lie.")
      .def("size", &Storage::size, "The number of elements.")
      .def("__len__", &Storage::size)
      .def("nbytes", &Storage::nbytes, "The number of bytes.")
      .def(
          "element_size", [](const Storage& self) { return element_size(self.dtype()); }, "Bytes per element.")
      .def(
          "data_ptr", [](const Storage& self) { return address_of(flat_tensor(self.view(uint8))); }, address_doc)
      .def(
          "untyped", [](const Storage& self) { return self.view(uint8); }, "The same storage, as bytes.")
      .def(
          "to", [](const Storage& self, Device device, bool) { return storage_on(self, device); }, "device"_a,
          "non_blocking"_a = false, "This storage, or a copy of it, on `device`.")
      .def(
          "cpu", [](const Storage& self) { return storage_on(self, Device()); }, "`to(\"cpu\")`.")
      .def(
          "cuda",
          [](const Storage& self, Maybe<Device> device, bool) { return storage_on(self, device.value_or("cuda")); },
          "device"_a = nb::none(), "non_blocking"_a = false, "`to` a CUDA device.")
      .def(
          "__eq__", [](const Storage& a, const Storage& b) { return a == b; }, nb::is_operator());
  operations.function(
      "is_storage", "Whether `obj` is a storage.", +[](nb::handle object) { return nb::isinstance<Storage>(object); },
      "obj"_a.none());
  operations.method(
      "storage", "The storage that this tensor is a view of.", +[](In x) { return x.storage(); }, "input"_a);
  operations.method(
      "untyped_storage", "`storage()`, as bytes.", +[](In x) { return x.storage().view(uint8); }, "input"_a);
  for (const char* name : {"data_ptr", "const_data_ptr"}) operations.method(name, address_doc, &address_of, "input"_a);
  bind_set(operations);
  type.def(
      "__init__",
      [](nb::pointer_and_handle<Wrapper> self, const Storage& storage, const Shape& shape, const Shape& strides,
         std::int64_t offset) { new (self.p) Wrapper(self.h, Tensor(storage, shape, strides, offset)); },
      "storage"_a, "shape"_a, "strides"_a, "offset"_a = 0, "A tensor on `storage`, with no gradient history.");
}

}  // namespace plait::python
