#include "backends/plugin.hpp"

#include <optional>

#include "backends/cuda/api.hpp"
#include "backends/cuda/cublas.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "backends/cuda/uploader.hpp"
#include "backends/gpu/driver.hpp"
#include "core/fail.hpp"

namespace plait::cuda {
namespace {

CUdevice device_at(int index) {
  CUdevice device = 0;
  check(api().cuDeviceGet(&device, index), "find the device");
  return device;
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "describe the device");
  return value;
}

int architecture_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// Works in the device's primary context, on its legacy default stream. So does PyTorch unless told otherwise, and
/// memory shared with it therefore needs no events.
class CudaDriver final : public gpu::Driver {
 public:
  explicit CudaDriver(int index) : device_(device_at(index)), architecture_(architecture_of(device_)) {
    check(api().cuDevicePrimaryCtxRetain(&context_, device_), "open the device");
  }

  gpu::DeviceFacts facts() const override {
    char name[256] = {};
    int version = 0;
    std::size_t memory_bytes = 0;
    check(api().cuDeviceGetName(name, sizeof name - 1, device_), "name the device");
    check(api().cuDriverGetVersion(&version), "read the driver's version");
    check(api().cuDeviceTotalMem(&memory_bytes, device_), "measure the device's memory");
    return {.name = name,
            .identity = fmt::format("{}; sm_{}; driver {}; {}", name, architecture_, version, compiler_identity()),
            .dialect = gpu::Dialect::cuda,
            .has_float64 = true,
            .compute_units = attribute(device_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            .memory_bytes = memory_bytes,
            .argument_bytes = 4096,
            .largest_buffer = memory_bytes,
            .most_threads = gpu::kMostThreads};
  }

  void* allocate(std::size_t bytes) override {
    const ContextScope scope(context_);
    CUdeviceptr memory = 0;
    const CUresult result = api().cuMemAlloc(&memory, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "allocate");
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr): the host never follows it
  }

  void free(void* memory, std::size_t /*bytes*/) override {
    const ContextScope scope(context_);
    check(api().cuMemFree(address(memory)), "free memory");
  }

  void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) override {
    const ContextScope scope(context_);
    if (!uploader_) uploader_.emplace();
    uploader_->upload(address(memory, byte_offset), host, bytes);
  }

  void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) override {
    const ContextScope scope(context_);
    check(api().cuMemcpyDtoH(host, address(memory, byte_offset), bytes), "download");
  }

  void synchronize() override {
    const ContextScope scope(context_);
    check(api().cuStreamSynchronize(CU_STREAM_LEGACY), "finish its work");
  }

  void order_before(void* stream) override {
    const ContextScope scope(context_);
    if (handover_ == nullptr) check(api().cuEventCreate(&handover_, CU_EVENT_DISABLE_TIMING), "create an event");
    // A wait is for the event as last recorded, so one event serves every call.
    check(api().cuEventRecord(handover_, CU_STREAM_LEGACY), "record an event");
    check(api().cuStreamWaitEvent(static_cast<CUstream>(stream), handover_, 0), "order a stream");
  }

  void wait_for_all_streams() noexcept override {
    try {
      const ContextScope scope(context_);
      api().cuCtxSynchronize();
    } catch (const Error&) {
      // The driver has shut down, as it does at exit, and no work is left to wait for.
    }
  }

  Kernel compile(const char* name, const std::string& source, std::string& binary) override {
    binary = cuda::compile(source, architecture_);
    CUfunction function = nullptr;
    check(load_function(&function, name, binary), "load a kernel");
    return function;
  }

  Kernel load(const char* name, const std::string& binary) override {
    CUfunction function = nullptr;
    return load_function(&function, name, binary) == CUDA_SUCCESS ? function : nullptr;
  }

  void launch(Kernel kernel, int64_t blocks, int threads, std::span<void*> buffers,
              std::span<std::byte> scalars) override {
    InlineVector<void*, 64> arguments;
    for (void*& buffer : buffers) arguments.push_back(&buffer);
    if (!scalars.empty()) arguments.push_back(scalars.data());
    const ContextScope scope(context_);
    check(api().cuLaunchKernel(static_cast<CUfunction>(kernel), blocks, 1, 1, threads, 1, 1, 0, CU_STREAM_LEGACY,
                               arguments.data(), nullptr),
          "launch a kernel");
  }

  bool has_gemm(DType dtype, bool /*batched*/) const override { return is_floating_point(dtype); }

  bool gemm(const gpu::Gemm& gemm) override {
    const ContextScope scope(context_);
    return cublas_.gemm(gemm);
  }

 private:
  CUresult load_function(CUfunction* function, const char* name, const std::string& binary) {
    const ContextScope scope(context_);
    CUmodule loaded = nullptr;
    const CUresult result = api().cuModuleLoadData(&loaded, binary.data());
    return result == CUDA_SUCCESS ? api().cuModuleGetFunction(function, loaded, name) : result;
  }

  CUdevice device_;
  int architecture_;
  CUcontext context_ = nullptr;
  CUevent handover_ = nullptr;
  std::optional<Uploader> uploader_;
  Cublas cublas_;
};

std::vector<FoundDevice> find_devices(std::span<const std::string> package_folders) {
  SharedLibrary::set_package_folders(package_folders);
  int count = 0;
  int version = 0;
  check(api().cuInit(0), "start");
  check(api().cuDeviceGetCount(&count), "count the devices");
  check(api().cuDriverGetVersion(&version), "read the driver's version");
  if (count == 0) fail<DeviceError>("NVIDIA's driver finds no GPU");
  if (version / 1000 < CUDA_VERSION / 1000)
    fail<DeviceError>("NVIDIA's driver serves CUDA {}, and plait was built for CUDA {}; install a newer driver",
                      version / 1000, CUDA_VERSION / 1000);
  std::vector<FoundDevice> found(count);
  for (int index = 0; index < count; ++index)
    found[index].why_unusable = why_too_old(architecture_of(device_at(index)));
  return found;
}

Backend* open(int index) { return gpu::make_backend(std::make_unique<CudaDriver>(index)).release(); }

}  // namespace
}  // namespace plait::cuda

extern "C" PLAIT_API const plait::Plugin plait_plugin = {plait::kPluginVersion, plait::cuda::find_devices,
                                                         plait::cuda::open, plait::gpu::meter_of};
