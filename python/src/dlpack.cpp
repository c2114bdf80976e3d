// The library speaks DLPack's C structs, and nanobind its Python protocol.

#include "dlpack.hpp"

#include <dlpack/dlpack.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include "autograd/tensor_impl.hpp"
#include "core/fail.hpp"
#include "define.hpp"
#include "numpy.hpp"

namespace plait::python {
namespace {

// The numbers by which `__dlpack__` names CUDA streams; any other is a handle.
constexpr std::intptr_t kNoSynchronisation = -1;
constexpr std::intptr_t kLegacyDefaultStream = 1;

using Pair = std::pair<int, int>;

bool& is_read_only(In x) { return detail::Internals::impl(x)->array.buffer->read_only; }

Pair dlpack_device(In x) {
  const DeviceType type = x.device().type();
  return {type == DeviceType::cpu ? kDLCPU : type == DeviceType::cuda ? kDLCUDA : kDLOpenCL, x.device().index()};
}

template <class... Constraints>
nb::object offer(const DLTensor& given, nb::handle owner) {
  const std::vector<std::size_t> shape(given.shape, given.shape + given.ndim);
  // A null pointer would make NumPy allocate an array of its own, with other strides.
  alignas(8) static char nothing[8];
  return nb::cast(nb::ndarray<nb::array_api, Constraints...>(
      given.data != nullptr ? given.data : nothing, shape.size(), shape.data(), owner, given.strides,
      {given.dtype.code, given.dtype.bits, 1}, given.device.device_type, given.device.device_id));
}

nb::object export_capsule(In x, Maybe<std::intptr_t> stream, Maybe<Pair> max_version, Maybe<Pair> device,
                          Maybe<bool> copy) {
  Tensor source = x;
  if (device && *device != dlpack_device(x)) {
    if (*device != Pair{kDLCPU, 0} || copy == false)
      throw nb::buffer_error("__dlpack__: the tensor is on another device; move it with to()");
    source = without_python([&] { return x.cpu(); });
  } else if (copy == true) {
    source = without_python([&] { return x.clone(); });
  }
  if (source.requires_grad()) throw nb::buffer_error("__dlpack__: the tensor requires a gradient; call detach() first");
  if (is_read_only(source) && (!max_version || max_version->first < 1))
    throw nb::buffer_error("__dlpack__: only DLPack 1.0 can say that the tensor is read-only; pass a clone()");
  const bool must_wait = stream && *stream != kNoSynchronisation && *stream != kLegacyDefaultStream;
  void* handle = must_wait ? reinterpret_cast<void*>(*stream) : nullptr;  // NOLINT(performance-no-int-to-ptr)
  return lend(source, handle).attr("__dlpack__")("max_version"_a = max_version);
}

/// Another library's tensor, and its description for ours.
struct Borrowed {
  DLManagedTensor managed{};
  std::shared_ptr<nb::ndarray<nb::ro>> array;
};

Tensor borrow_capsule(nb::handle capsule) {
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> array;
  if (nb::try_cast(capsule, writable, false)) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, array, false)) {
    fail<TypeError>("from_dlpack: expected an object with __dlpack__, or a capsule that has not been used, not {}",
                    nb::inst_name(capsule).c_str());
  }
  auto borrowed = std::make_unique<Borrowed>();
  borrowed->managed = {.dl_tensor = {.data = const_cast<void*>(array.data()),
                                     .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
                                     .ndim = static_cast<int>(array.ndim()),
                                     .dtype = {array.dtype().code, array.dtype().bits, array.dtype().lanes},
                                     .shape = const_cast<std::int64_t*>(array.shape_ptr()),
                                     .strides = const_cast<std::int64_t*>(array.stride_ptr()),
                                     .byte_offset = 0},
                       .manager_ctx = borrowed.get(),
                       .deleter = [](DLManagedTensor* self) { delete static_cast<Borrowed*>(self->manager_ctx); }};
  borrowed->array = share_with_library(std::move(array));
  Tensor x = from_dlpack(&borrowed->managed);
  static_cast<void>(borrowed.release());
  is_read_only(x) = !writable.is_valid();
  return x;
}

nb::object capsule_of(nb::handle producer) {
  const nb::dict options;
  if (nb::cast<int>(producer.attr("__dlpack_device__")()[0]) == kDLCUDA) options["stream"] = kLegacyDefaultStream;
  try {
    return producer.attr("__dlpack__")("max_version"_a = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    // The protocol's way of meeting a producer from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
    return producer.attr("__dlpack__")(**options);
  }
}

Tensor import_tensor(nb::handle source, Maybe<Device> device, Maybe<bool> copy) {
  // A plait tensor keeps its storage, which tracks writes; one from NumPy may need converting.
  const Tensor* own = tensor_in(source);
  if (copy == false && is_numpy_array(source) && needs_converting(source))
    fail<ValueError>("from_dlpack: a byte-swapped or unaligned array, or bools other than 0 and 1, need a copy");
  const Tensor x = own != nullptr ? own->detach()
                   : is_numpy_array(source)
                       ? from_numpy(source)
                       : borrow_capsule(nb::hasattr(source, "__dlpack__") ? capsule_of(source) : nb::borrow(source));
  if (!device || *device == x.device()) return copy == true ? without_python([&] { return x.clone(); }) : x;
  if (copy == false) fail<ValueError>("from_dlpack: moving from {} to {} needs a copy", x.device(), *device);
  return without_python([&] { return x.to(*device); });
}

}  // namespace

nb::object lend(In x, void* stream) {
  DLManagedTensor* managed = without_python([&] { return to_dlpack(x, {stream}); });
  const nb::capsule owner(managed, [](void* loan) noexcept {
    auto* own = static_cast<DLManagedTensor*>(loan);
    own->deleter(own);
  });
  return is_read_only(x) ? offer<nb::ro>(managed->dl_tensor, owner) : offer<>(managed->dl_tensor, owner);
}

void bind_dlpack(TensorClass& type, Operations& operations) {
  type.def("__dlpack_device__", &dlpack_device);
  type.def("__dlpack__", &export_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none());
  operations.module().def("from_dlpack", &import_tensor, "ext_tensor"_a, nb::kw_only(), "device"_a = nb::none(),
                          "copy"_a = nb::none(),
                          "A tensor on the CPU or CUDA memory of another library's array, or of a DLPack capsule.");
}

}  // namespace plait::python
