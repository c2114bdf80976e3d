// DLPack's Python protocol, over the C structs that the library speaks.

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include <plait/dlpack.hpp>

#include "autograd/tensor_impl.hpp"
#include "conversions.hpp"
#include "define.hpp"
#include "numpy.hpp"
#include "primitives/host/dlpack.hpp"

namespace plait::python {
namespace {

// The numbers by which `__dlpack__` names CUDA streams; any other is a handle.
constexpr std::intptr_t kNoSynchronisation = -1;
constexpr std::intptr_t kLegacyDefaultStream = 1;

using Pair = std::pair<int, int>;
using Versioned = DLManagedTensorVersioned;

// A consumer renames a capsule when it takes over the struct.
template <class Managed>
constexpr const char* kFreshCapsule = std::is_same_v<Managed, Versioned> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsedCapsule = std::is_same_v<Managed, Versioned> ? "used_dltensor_versioned" : "used_dltensor";

template <class Managed>
using OwnedStruct = std::unique_ptr<Managed, decltype(&dlpack::give_back<Managed>)>;

bool is_read_only(In x) { return detail::Internals::impl(x)->array.buffer->read_only; }

Pair pair_of(Device device) {
  const DLDevice described = dlpack::describe(device);
  return {described.device_type, described.device_id};
}

/// Null unless `capsule` is one that holds such a struct, and has not been used.
template <class Managed>
Managed* struct_in(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kFreshCapsule<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kFreshCapsule<Managed>));
}

template <class Managed>
nb::object capsule_for(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, kFreshCapsule<Managed>, [](PyObject* self) {
    const nb::error_scope error_in_flight;
    if (auto* unused = struct_in<Managed>(self)) dlpack::give_back(unused);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  dlpack::give_back(managed);
  throw std::bad_alloc();
}

nb::object export_capsule(In x, Maybe<std::intptr_t> stream, Maybe<Pair> max_version, Maybe<Pair> device,
                          Maybe<bool> copy) {
  const bool moves = device && *device != pair_of(x.device());
  if (moves && (*device != pair_of(Device()) || copy == false))
    throw nb::buffer_error("__dlpack__: the tensor is on another device; move it with to()");
  if (!moves && x.device().type() == DeviceType::opencl)
    throw nb::buffer_error("__dlpack__: OpenCL memory cannot be shared; call cpu() first");
  if (x.requires_grad()) throw nb::buffer_error("__dlpack__: the tensor requires a gradient; call detach() first");
  if (stream && *stream < kNoSynchronisation) fail<ValueError>("__dlpack__: {} is not a stream", *stream);

  const Tensor source = moves ? without_python([&] { return x.cpu(); }) : x;
  DLPackOptions options{.synchronize = stream != kNoSynchronisation, .copy = copy == true && !moves};
  if (stream > kLegacyDefaultStream)
    options.stream = reinterpret_cast<void*>(*stream);  // NOLINT(performance-no-int-to-ptr)
  if (max_version && max_version->first >= 1) {
    Versioned* managed = without_python([&] { return to_dlpack_versioned(source, options); });
    if (moves) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    return capsule_for(managed);
  }
  if (is_read_only(source) && !options.copy)
    throw nb::buffer_error("__dlpack__: only DLPack 1.0 can say that the tensor is read-only; pass a clone()");
  return capsule_for(without_python([&] { return to_dlpack(source, options); }));
}

struct Imported {
  Tensor tensor;
  /// Whether it is a writable copy that nothing else holds.
  bool is_own = false;
};

template <class Managed>
Tensor take_capsule(nb::handle capsule, Managed* managed) {
  // A producer's deleter may need the GIL, or an interpreter that is still alive.
  const auto owner = share_with_library(OwnedStruct<Managed>(nullptr, dlpack::give_back<Managed>));
  Tensor x = dlpack::borrow(*managed, [owner] {});
  PyCapsule_SetName(capsule.ptr(), kUsedCapsule<Managed>);
  owner->reset(managed);
  return x;
}

Imported import_capsule(nb::handle capsule) {
  if (auto* managed = struct_in<DLManagedTensor>(capsule)) return {take_capsule(capsule, managed)};
  auto* managed = struct_in<Versioned>(capsule);
  if (managed == nullptr)
    fail<TypeError>("from_dlpack: expected an object with __dlpack__, or a capsule that has not been used, not {}",
                    nb::inst_name(capsule).c_str());
  const Tensor x = take_capsule(capsule, managed);
  return {x, (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0 && !is_read_only(x)};
}

/// Asks the producer to make any copy that is wanted, and a move to the CPU, which is the only one that all must offer.
nb::object capsule_of(nb::handle producer, Maybe<Device> target, Maybe<bool> copy) {
  const nb::object place = producer.attr("__dlpack_device__")();
  const std::optional<Device> origin =
      dlpack::device_of({static_cast<DLDeviceType>(nb::cast<int>(place[0])), nb::cast<int>(place[1])});
  std::optional<Device> wanted;
  if (target && (target->is_cpu() || !origin)) wanted = Device();
  if (target && target == origin) wanted = target;
  const auto stream_for = [](Maybe<Device> device) {
    nb::dict options;
    if (device && device->type() == DeviceType::cuda) options["stream"] = kLegacyDefaultStream;
    return options;
  };
  const auto ask = [&](const nb::dict& options) {
    return call_python(producer.attr("__dlpack__"), nb::tuple(), options);
  };
  const auto versioned = [](nb::dict options) {
    options["max_version"] = nb::make_tuple(dlpack::kVersion.major, dlpack::kVersion.minor);
    return options;
  };

  const nb::dict request = versioned(stream_for(wanted ? wanted : origin));
  // Managed memory is on plait's CUDA device already, but its producer would take that device's name for a move.
  if (wanted) request["dl_device"] = wanted->is_cpu() ? nb::cast(pair_of(*wanted)) : place;
  if (copy && wanted == target) request["copy"] = *copy;
  if (request.contains("dl_device") || request.contains("copy")) {
    try {
      return ask(request);
    } catch (const nb::python_error& error) {
      // plait can itself copy or move memory that it can read, but only the producer knows whether it would copy.
      const bool can_manage = origin && error.matches(PyExc_BufferError) && copy != false;
      if (!can_manage && !error.matches(PyExc_TypeError)) throw;
    }
  }
  try {
    return ask(versioned(stream_for(origin)));
  } catch (const nb::python_error& error) {
    // The protocol's way of meeting a producer from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
    return ask(stream_for(origin));
  }
}

Imported import_any(nb::handle source, Maybe<Device> device, Maybe<bool> copy) {
  // A plait tensor keeps its storage, which tracks writes.
  if (const Tensor* own = tensor_in(source)) return {own->detach()};
  if (is_numpy_array(source)) {
    const bool copies = copy == true || (device && !device->is_cpu());
    if (copy == false && !can_share(source))
      fail<ValueError>("from_dlpack: the array's elements need a copy, and copy is false");
    return {copies ? from_numpy(source) : share_numpy(source)};
  }
  return import_capsule(nb::hasattr(source, "__dlpack__") ? capsule_of(source, device, copy) : nb::borrow(source));
}

Tensor import_tensor(nb::handle source, Maybe<Device> device, Maybe<bool> copy) {
  const Imported imported = import_any(source, device, copy);
  const Tensor& x = imported.tensor;
  if (!device || *device == x.device())
    return copy == true && !imported.is_own ? without_python([&] { return x.clone(); }) : x;
  if (copy == false) fail<ValueError>("from_dlpack: moving from {} to {} needs a copy", x.device(), *device);
  return without_python([&] { return x.to(*device); });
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

}  // namespace

nb::object lend(In x) {
  Versioned* managed = without_python([&] { return to_dlpack_versioned(x); });
  const nb::object owner = capsule_for(managed);
  return is_read_only(x) ? offer<nb::ro>(managed->dl_tensor, owner) : offer<>(managed->dl_tensor, owner);
}

void bind_dlpack(TensorClass& type, Operations& operations) {
  type.def("__dlpack_device__", [](In x) { return pair_of(x.device()); });
  type.def("__dlpack__", &export_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none());
  operations.module().def("from_dlpack", &import_tensor, "ext_tensor"_a, nb::kw_only(), "device"_a = nb::none(),
                          "copy"_a = nb::none(),
                          "A tensor on the CPU or CUDA memory of another library's array, or of a DLPack capsule.");
}

}  // namespace plait::python
