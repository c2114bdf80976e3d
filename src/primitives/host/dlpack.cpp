// Tensors on memory that others own, and memory that is lent to them.

#include "primitives/host/dlpack.hpp"

#include <memory>

#include "backends/registry.hpp"
#include "core/limits.hpp"
#include "primitives/common.hpp"
#include "primitives/support/handles.hpp"

namespace plait {
namespace {

/// A tensor whose first element is at `data`. Unless this throws, `release` is called when its last view has gone.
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

DLDataType dlpack_type(DType dtype) {
  return {static_cast<std::uint8_t>(traits(dtype).dlpack), static_cast<std::uint8_t>(8 * element_size(dtype)), 1};
}

DType dtype_from(DLDataType type) {
  for (const DTypeTraits& row : kDTypes) {
    const DLDataType own = dlpack_type(row.dtype);
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return row.dtype;
  }
  fail<TypeError>("from_dlpack: no dtype has type code {}, {} bits and {} lanes", type.code, type.bits, type.lanes);
}

Tensor borrow_described(const DLTensor& given, std::function<void()> give_back) {
  if (given.ndim < 0 || given.ndim > max_rank)
    fail<DimensionError>("from_dlpack: a tensor has 0 to {} dimensions, not {}", max_rank, given.ndim);
  const std::optional<Device> device = dlpack::device_of(given.device);
  if (!device)
    fail<DeviceError>("from_dlpack: device type {} is neither the CPU nor CUDA",
                      static_cast<int>(given.device.device_type));
  Backend& backend = backend_of(*device);
  const DType dtype = dtype_from(given.dtype);
  const Shape shape(given.shape, given.shape + given.ndim);
  std::optional<Shape> strides;
  if (given.strides != nullptr) strides.emplace(given.strides, given.strides + given.ndim);
  const auto view_as = [&](DType type, std::function<void()> release) {
    return borrow("from_dlpack", static_cast<char*>(given.data) + given.byte_offset, shape, strides, type, *device,
                  std::move(release));
  };

  const Tensor bytes_or_elements = view_as(dtype == bool_ ? uint8 : dtype, [] {});
  if (dtype == bool_ && device->is_cpu() && bytes_or_elements.numel() > 0 && bytes_or_elements.amax().item<int>() > 1)
    fail<ValueError>("from_dlpack: some bools are bytes other than 0 and 1; convert them to uint8 and back first");
  void* const memory = array_of(bytes_or_elements).buffer->memory();
  backend.begin_sharing(memory, Sharing::borrowed);
  return view_as(dtype, [device, memory, give_back = std::move(give_back)] {
    end_sharing_on(*device, memory, true);  // the producer may reuse the memory on any stream
    give_back();
  });
}

template <class Managed>
Tensor take_over(Managed* managed) {
  if (managed == nullptr) fail<ValueError>("from_dlpack: the pointer is null");
  return dlpack::borrow(*managed, [managed] { dlpack::give_back(managed); });
}

/// An array's elements, for as long as another library may use them.
class Loan {
 public:
  Loan(const Array& array, bool has_other_streams) : array_(array), has_other_streams_(has_other_streams) {
    Backend& backend = backend_of(array.device());
    fusion::begin_export(*array.buffer);
    try {
      if (array.numel() > 0) backend.verify(array.access(array.shape()), array.shape());
      backend.begin_sharing(array.buffer->memory(), Sharing::lent);
    } catch (...) {
      --array.buffer->exports;
      throw;
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    // plait may now reuse the memory, which the consumer's stream could still be working on.
    end_sharing_on(array_.device(), array_.buffer->memory(), has_other_streams_);
    --array_.buffer->exports;
  }

  DLTensor describe() {
    return {.data = array_.numel() > 0 ? array_.address() : nullptr,
            .device = dlpack::describe(array_.device()),
            .ndim = static_cast<int>(array_.rank()),
            .dtype = dlpack_type(array_.dtype()),
            .shape = array_.layout.shape.data(),
            .strides = array_.layout.strides.data(),
            .byte_offset = 0};
  }

 private:
  Array array_;
  bool has_other_streams_;
};

template <class Managed>
Managed* lend(In x, const DLPackOptions& options) {
  const Device device = x.device();
  check_no_tangent("to_dlpack", x);
  if (x.requires_grad()) fail<AutogradError>("to_dlpack: the tensor requires a gradient; detach() it first");
  if (device.is_meta()) fail<DeviceError>("to_dlpack: a tensor on the meta device has no memory to share");
  if (device.type() == DeviceType::opencl)
    fail<DeviceError>("to_dlpack: memory on {} cannot be shared; call cpu() first", device);
  if (device.is_cpu() && options.stream != nullptr) fail<ValueError>("to_dlpack: the CPU has no streams");

  auto loan =
      std::make_unique<Loan>(array_of(options.copy ? x.clone() : x), options.stream != nullptr || !options.synchronize);
  if (options.stream != nullptr && options.synchronize) backend_of(device).order_before(options.stream);
  auto managed = std::make_unique<Managed>();
  managed->dl_tensor = loan->describe();
  managed->manager_ctx = loan.release();
  managed->deleter = [](Managed* self) {
    delete static_cast<Loan*>(self->manager_ctx);
    delete self;
  };
  return managed.release();
}

bool lends_read_only(In x, const DLPackOptions& options) { return array_of(x).buffer->read_only && !options.copy; }

}  // namespace

DLDevice dlpack::describe(Device device) {
  if (device.is_meta()) fail<DeviceError>("DLPack cannot describe the meta device, which has no memory");
  return {device.is_cpu() ? kDLCPU : device.type() == DeviceType::cuda ? kDLCUDA : kDLOpenCL, device.index()};
}

std::optional<Device> dlpack::device_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return Device();
    case kDLCUDA: return Device(DeviceType::cuda, device.device_id);
    case kDLCUDAManaged: return cuda::is_available() ? Device(DeviceType::cuda, device.device_id) : Device();
    default: return std::nullopt;
  }
}

Tensor dlpack::borrow(const DLManagedTensor& managed, std::function<void()> give_back) {
  return borrow_described(managed.dl_tensor, std::move(give_back));
}

Tensor dlpack::borrow(const DLManagedTensorVersioned& managed, std::function<void()> give_back) {
  if (managed.version.major != kVersion.major)
    fail<ValueError>("from_dlpack: the tensor is of DLPack {}.{}, and plait reads {}.x", managed.version.major,
                     managed.version.minor, kVersion.major);
  Tensor x = borrow_described(managed.dl_tensor, std::move(give_back));
  Buffer& buffer = *array_of(x).buffer;
  buffer.read_only = (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  if ((managed.flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0) buffer.exports = 0;  // nobody else can write to it
  return x;
}

Tensor from_dlpack(DLManagedTensorVersioned* managed) { return take_over(managed); }
Tensor from_dlpack(DLManagedTensor* managed) { return take_over(managed); }

DLManagedTensorVersioned* to_dlpack_versioned(In x, DLPackOptions options) {
  auto* managed = lend<DLManagedTensorVersioned>(x, options);
  managed->version = dlpack::kVersion;
  if (lends_read_only(x, options)) managed->flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
  if (options.copy) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  return managed;
}

DLManagedTensor* to_dlpack(In x, DLPackOptions options) {
  if (lends_read_only(x, options))
    fail<ValueError>(
        "to_dlpack: this struct cannot say that the tensor is read-only; use to_dlpack_versioned, or lend a copy");
  return lend<DLManagedTensor>(x, options);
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
