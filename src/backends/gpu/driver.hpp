#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/dialect.hpp"
#include "ir/backend.hpp"
#include "runtime/memory_meter.hpp"

namespace plait::gpu {

struct DeviceFacts {
  std::string name;
  /// Everything besides its source that a compiled kernel depends on: device, driver, compiler and options.
  std::string identity;
  Dialect dialect;
  bool has_float64;
  int64_t compute_units;
  std::size_t memory_bytes;
  std::size_t argument_bytes;  // the most that a kernel's arguments may take
  std::size_t largest_buffer;
  int most_threads;  // in a block
};

/// `batch` row-major products in the form that a BLAS takes. Every size fits an `int`, and `out` is dense.
struct Gemm {
  struct Matrix {
    void* memory;
    int64_t offset;
    bool transposed;
    int64_t leading;
    int64_t batch_stride;
  };

  DType dtype;
  int64_t batch, m, n, k;
  Matrix a, b;
  void* out;
  void* scratch = nullptr;  // of `Driver::scratch_bytes`
};

/// All that a GPU interface has to supply. Calls come from any thread, but one at a time, and their work takes effect
/// in order. A failure is a StorageError if memory ran out, and otherwise a DeviceError.
class Driver {
 public:
  using Kernel = void*;

  virtual ~Driver() = default;

  virtual DeviceFacts facts() const = 0;

  /// Null if memory has run out.
  virtual void* allocate(std::size_t bytes) = 0;
  /// No work still uses `memory`.
  virtual void free(void* memory, std::size_t bytes) = 0;
  virtual void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  // As those of Backend. The second may be called at the same time as any other.
  virtual void order_before(void* /*stream*/) {}
  virtual void wait_for_all_streams() noexcept {}

  /// Leaves in `binary` what `load` needs to make the same kernel, or nothing if the device cannot say.
  virtual Kernel compile(const char* name, const std::string& source, std::string& binary) = 0;
  /// Null if the device rejects `binary`.
  virtual Kernel load(const char* name, const std::string& binary) = 0;
  /// The most threads in a block of this kernel, which may need more registers than a full block can have.
  virtual int most_threads(Kernel /*kernel*/) const { return kMostThreads; }
  /// The kernel's arguments are `buffers` and then, unless it is empty, the struct in `scalars`.
  virtual void launch(Kernel kernel, int64_t blocks, int threads, std::span<void*> buffers,
                      std::span<std::byte> scalars) = 0;

  virtual bool has_gemm(DType dtype, bool batched) const = 0;
  virtual std::size_t scratch_bytes(const Gemm& /*gemm*/) const { return 0; }
  /// Returns false, with `out` unspecified, if the BLAS cannot take this product after all.
  virtual bool gemm(const Gemm& gemm) = 0;
};

std::unique_ptr<Backend> make_backend(std::unique_ptr<Driver> driver);
/// Of a backend that `make_backend` gave.
MemoryMeter& meter_of(Backend& backend);

}  // namespace plait::gpu
