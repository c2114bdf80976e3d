// Tensors on memory that others own, and plait's memory lent to others.

#include <cstdint>

#include <dlpack/dlpack.h>

#include <plait/dlpack.hpp>

#include "backends/registry.hpp"
#include "core/limits.hpp"
#include "ops/common.hpp"

namespace plait {
namespace {

// DLPack 0.8 names this kDLBool; the oldest header that plait builds with is 0.6.
constexpr std::uint8_t kBoolCode = 6;

DLDataType dlpack_type(DType dtype) {
  const int code = dtype == bool_               ? kBoolCode
                   : dtype == bfloat16          ? int{kDLBfloat}
                   : is_floating_point(dtype)   ? int{kDLFloat}
                   : is_unsigned_integer(dtype) ? int{kDLUInt}
                                                : int{kDLInt};
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * element_size(dtype)), 1};
}

DType dtype_from(DLDataType type) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const DLDataType own = dlpack_type(static_cast<DType>(i));
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return static_cast<DType>(i);
  }
  fail<TypeError>("from_dlpack: no dtype has type code {}, {} bits and {} lanes", type.code, type.bits, type.lanes);
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return {};
  if (device.device_type == kDLCUDA) return Device(DeviceType::cuda, device.device_id);
  fail<DeviceError>("from_dlpack: device type {} is neither the CPU nor CUDA", static_cast<int>(device.device_type));
}

/// A tensor whose first element is at `data`. `release` is called when the last view of it has gone.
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
  return wrap({fusion::Buffer::foreign(dtype, last - first + 1, device, start, std::move(release)), std::move(layout)});
}

struct Loan {
  DLManagedTensor managed{};
  Array array;
  bool has_other_stream = false;
};

void end_loan(DLManagedTensor* managed) {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(managed->manager_ctx));
  // plait may now reuse the memory, which the consumer's stream could still be working on.
  if (loan->has_other_stream) backend_of(loan->array.device()).wait_for_all_streams();
  --loan->array.buffer->exports;
}

}  // namespace

Tensor from_blob(void* data, const Shape& shape, DType dtype, BlobOptions options) {
  Tensor x =
      borrow("from_blob", data, shape, options.strides, dtype, Device(), [data, deleter = std::move(options.deleter)] {
        if (deleter) deleter(data);
      });
  array_of(x).buffer->read_only = options.read_only;
  return x;
}

Tensor from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) fail<ValueError>("from_dlpack: the pointer is null");
  const DLTensor& given = managed->dl_tensor;
  if (given.ndim < 0 || given.ndim > max_rank)
    fail<DimensionError>("from_dlpack: a tensor has 0 to {} dimensions, not {}", max_rank, given.ndim);
  std::optional<Shape> strides;
  if (given.strides != nullptr) strides.emplace(given.strides, given.strides + given.ndim);
  const Device device = device_from(given.device);
  return borrow("from_dlpack", static_cast<char*>(given.data) + given.byte_offset,
                Shape(given.shape, given.shape + given.ndim), strides, dtype_from(given.dtype), device,
                [managed, &backend = backend_of(device)] {
                  // The producer may reuse the memory on any stream.
                  backend.wait_for_all_streams();
                  if (managed->deleter != nullptr) managed->deleter(managed);
                });
}

DLManagedTensor* to_dlpack(In x, DLPackOptions options) {
  const Device device = x.device();
  if (x.requires_grad()) fail<AutogradError>("to_dlpack: the tensor requires a gradient; detach() it first");
  if (device.type() == DeviceType::opencl)
    fail<DeviceError>("to_dlpack: memory on {} cannot be shared; call cpu() first", device);
  if (device.is_cpu() && options.stream != nullptr) fail<ValueError>("to_dlpack: the CPU has no streams");

  auto loan = std::make_unique<Loan>();
  Array& array = loan->array = array_of(x);
  fusion::begin_export(*array.buffer);
  loan->managed.manager_ctx = loan.get();
  loan->has_other_stream = options.stream != nullptr;
  std::unique_ptr<DLManagedTensor, decltype(&end_loan)> managed(&loan.release()->managed, end_loan);
  if (options.stream != nullptr) backend_of(device).order_before(options.stream);
  managed->deleter = end_loan;
  managed->dl_tensor = {.data = array.numel() > 0 ? array.address() : nullptr,
                        .device = {device.is_cpu() ? kDLCPU : kDLCUDA, device.index()},
                        .ndim = static_cast<int>(array.rank()),
                        .dtype = dlpack_type(array.dtype()),
                        .shape = array.layout.shape.data(),
                        .strides = array.layout.strides.data(),
                        .byte_offset = 0};
  return managed.release();
}

}  // namespace plait
