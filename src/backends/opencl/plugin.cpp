#include "backends/plugin.hpp"

#include <algorithm>
#include <deque>

#include "backends/gpu/driver.hpp"
#include "backends/opencl/api.hpp"
#include "backends/opencl/clblast.hpp"
#include "core/fail.hpp"

namespace plait::opencl {
namespace {

// A queue need not start until it is flushed, but a flush can cost more than a small kernel.
constexpr int kCommandsPerFlush = 16;
// A queue also grows without limit, so a host that never reads anything has to wait now and then.
constexpr int kCommandsPerWait = 4096;
// Uploads are copied aside, so as not to wait for the queue, until this many bytes are waiting in it.
constexpr std::size_t kMostStagedBytes = std::size_t{8} << 20;

std::string build_options(cl_device_id device) {
  std::string options = "-cl-std=CL1.2 -w";
  if ((device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  // A GPU unrolls loops over lanes to keep them in registers. On a processor that only makes compiling slower.
  if (!is_gpu(device)) options += " -DUNROLL=";
  return options;
}

// The work-items of one launch, with its offset, must fit the device's size_t. AMD's driver refuses 2^32 in any case.
int64_t most_work_items(cl_device_id device) {
  return int64_t{1} << (std::min<cl_uint>(device_info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS), 32) - 1);
}

int as_threads(std::size_t work_items) {
  return static_cast<int>(std::min<std::size_t>(work_items, gpu::kMostThreads));
}

/// Works through one in-order queue, using nothing later than OpenCL 1.2.
class OpenClDriver final : public gpu::Driver {
 public:
  explicit OpenClDriver(cl_device_id device)
      : device_(device),
        options_(build_options(device)),
        most_work_items_(most_work_items(device)),
        free_bytes_(device_info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)) {
    const auto platform =
        reinterpret_cast<cl_context_properties>(device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM));
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, platform, 0};
    cl_int status = CL_SUCCESS;
    context_.reset(clCreateContext(properties, 1, &device, nullptr, nullptr, &status));
    check(status, "open the device");
    queue_.reset(clCreateCommandQueue(context_.get(), device, 0, &status));
    check(status, "create a queue");
  }

  gpu::DeviceFacts facts() const override {
    const std::string name = device_text(device_, CL_DEVICE_NAME);
    return {.name = name,
            .identity = fmt::format("{}; {}; {}; {}", name, device_text(device_, CL_DEVICE_VERSION),
                                    device_text(device_, CL_DRIVER_VERSION), options_),
            .dialect = gpu::Dialect::opencl,
            .has_float64 = device_text(device_, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos,
            .compute_units = device_info<cl_uint>(device_, CL_DEVICE_MAX_COMPUTE_UNITS),
            .memory_bytes = device_info<cl_ulong>(device_, CL_DEVICE_GLOBAL_MEM_SIZE),
            .argument_bytes = device_info<std::size_t>(device_, CL_DEVICE_MAX_PARAMETER_SIZE),
            .largest_buffer = device_info<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            .most_threads = as_threads(largest_work_group(device_))};
  }

  // Drivers hand out more than they have, and fail in whatever command first touches it. Counting bytes and placing the
  // buffer on the device now bring that failure forward to here, where it can be survived.
  void* allocate(std::size_t bytes) override {
    if (bytes > free_bytes_) return nullptr;
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
    Owned<cl_mem> owner(buffer, clReleaseMemObject);
    if (status == CL_SUCCESS)
      status = clEnqueueMigrateMemObjects(queue_.get(), 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr,
                                          nullptr);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY)
      return nullptr;
    check(status, "allocate");
    free_bytes_ -= bytes;
    return owner.release();
  }

  void free(void* memory, std::size_t bytes) override {
    free_bytes_ += bytes;
    check(clReleaseMemObject(static_cast<cl_mem>(memory)), "free memory");
  }

  void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) override {
    const bool waits = staged_bytes_ + bytes > kMostStagedBytes;
    if (!waits) {
      host = staged_.emplace_back(static_cast<const char*>(host), bytes).data();
      staged_bytes_ += bytes;
    }
    check(clEnqueueWriteBuffer(queue_.get(), static_cast<cl_mem>(memory), waits ? CL_TRUE : CL_FALSE, byte_offset,
                               bytes, host, 0, nullptr, nullptr),
          "upload");
    // A blocking write may return as soon as the driver has its own copy, so it says nothing of earlier commands.
    waits ? synchronize() : queued();
  }

  void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) override {
    check(clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(memory), CL_TRUE, byte_offset, bytes, host, 0, nullptr,
                              nullptr),
          "download");
    drained();
  }

  void synchronize() override {
    check(clFinish(queue_.get()), "finish its work");
    drained();
  }

  void wait_for_all_streams() noexcept override { clFinish(queue_.get()); }

  Kernel compile(const char* name, const std::string& source, std::string& binary) override {
    const char* text = source.c_str();
    cl_int status = CL_SUCCESS;
    const Owned<cl_program> program(clCreateProgramWithSource(context_.get(), 1, &text, nullptr, &status),
                                    clReleaseProgram);
    check(status, "read a kernel");
    status = clBuildProgram(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE)
      fail<DeviceError>("a kernel did not compile:\n{}", build_log(program.get(), device_));
    check(status, "compile a kernel");
    binary = binary_of(program.get());
    cl_kernel kernel = clCreateKernel(program.get(), name, &status);  // it keeps the program alive
    check(status, "create a kernel");
    return kernel;
  }

  Kernel load(const char* name, const std::string& binary) override {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    const Owned<cl_program> program(
        clCreateProgramWithBinary(context_.get(), 1, &device_, &size, &bytes, nullptr, nullptr), clReleaseProgram);
    if (!program || clBuildProgram(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr) != CL_SUCCESS)
      return nullptr;
    return clCreateKernel(program.get(), name, nullptr);
  }

  int most_threads(Kernel kernel) const override {
    std::size_t most = 0;
    check(clGetKernelWorkGroupInfo(static_cast<cl_kernel>(kernel), device_, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                   &most, nullptr),
          "describe a kernel");
    return as_threads(most);
  }

  void launch(Kernel handle, int64_t blocks, int threads, std::span<void*> buffers,
              std::span<std::byte> scalars) override {
    const auto kernel = static_cast<cl_kernel>(handle);
    cl_uint next = 0;
    for (void*& buffer : buffers) check(clSetKernelArg(kernel, next++, sizeof buffer, &buffer), "pass a buffer");
    if (!scalars.empty()) check(clSetKernelArg(kernel, next, scalars.size(), scalars.data()), "pass arguments");
    const std::size_t group = threads;
    const int64_t most_blocks = most_work_items_ / threads;
    for (int64_t first = 0; first < blocks; first += most_blocks) {
      const std::size_t offset = first;  // which the dialect counts in blocks
      const std::size_t work_items = std::min(blocks - first, most_blocks) * group;
      check(clEnqueueNDRangeKernel(queue_.get(), kernel, 1, &offset, &work_items, &group, 0, nullptr, nullptr),
            "launch a kernel");
      queued();
    }
  }

  bool has_gemm(DType dtype, bool batched) const override { return clblast_.has_gemm(dtype, batched); }
  std::size_t scratch_bytes(const gpu::Gemm& gemm) const override { return ClBlast::scratch_bytes(queue_.get(), gemm); }

  bool gemm(const gpu::Gemm& gemm) override {
    if (!clblast_.gemm(queue_.get(), gemm)) return false;
    queued();
    return true;
  }

 private:
  static std::string binary_of(cl_program program) {
    std::size_t size = 0;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) return {};
    std::string binary(size, '\0');
    char* into = binary.data();
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof into, &into, nullptr) != CL_SUCCESS) return {};
    return binary;
  }

  void queued() {
    if (++commands_ >= kCommandsPerWait) return synchronize();
    if (commands_ % kCommandsPerFlush == 0) check(clFlush(queue_.get()), "start its work");
  }

  void drained() {
    commands_ = 0;
    staged_.clear();
    staged_bytes_ = 0;
  }

  cl_device_id device_;
  std::string options_;
  int64_t most_work_items_;
  std::size_t free_bytes_;
  Owned<cl_context> context_{nullptr, clReleaseContext};
  Owned<cl_command_queue> queue_{nullptr, clReleaseCommandQueue};
  ClBlast clblast_;
  int commands_ = 0;
  std::deque<std::string> staged_;  // a deque never moves its elements, and a short string's bytes lie within it
  std::size_t staged_bytes_ = 0;
};

std::vector<FoundDevice> find_devices(std::span<const std::string> /*package_folders*/) {
  if (devices().empty())
    fail<DeviceError>(
        "no OpenCL 1.2 device was found; install your GPU's OpenCL driver, or PoCL (pocl-opencl-icd) to run on the "
        "processor");
  std::vector<FoundDevice> found;
  for (cl_device_id device : devices()) found.push_back({.is_gpu = is_gpu(device)});
  return found;
}

Backend* open(int index) { return gpu::make_backend(std::make_unique<OpenClDriver>(devices()[index])).release(); }

}  // namespace
}  // namespace plait::opencl

extern "C" PLAIT_API const plait::Plugin plait_plugin = {plait::kPluginVersion, plait::opencl::find_devices,
                                                         plait::opencl::open, plait::gpu::meter_of};
