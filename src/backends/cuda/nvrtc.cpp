#include "backends/cuda/nvrtc.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backends/cuda/shared_library.hpp"
#include "core/fail.hpp"

namespace plait::cuda {
namespace {

// Division, square roots and subnormals are exact by default; only contraction has to be turned off.
constexpr const char* kOptions[] = {"--fmad=false", "--disable-warnings"};

struct Nvrtc {
  Nvrtc() {
    check(nvrtcVersion(&major, &minor));
    // NVRTC asks the system for this by name, which fails for a wheel's or a toolkit's unless it is loaded already.
    library.open_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    architectures.resize(count);
    check(nvrtcGetSupportedArchs(architectures.data()));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  template <class GetSize, class Get>
  std::string read(nvrtcProgram program, GetSize get_size, Get get) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string text(size, '\0');
    check(get(program, text.data()));
    return text;
  }

  SharedLibrary library = SharedLibrary::of_toolkit(fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000), "cuda_nvrtc");
  PLAIT_IMPORT(nvrtcVersion);
  PLAIT_IMPORT(nvrtcGetErrorString);
  PLAIT_IMPORT(nvrtcGetNumSupportedArchs);
  PLAIT_IMPORT(nvrtcGetSupportedArchs);
  PLAIT_IMPORT(nvrtcCreateProgram);
  PLAIT_IMPORT(nvrtcDestroyProgram);
  PLAIT_IMPORT(nvrtcCompileProgram);
  PLAIT_IMPORT(nvrtcGetProgramLogSize);
  PLAIT_IMPORT(nvrtcGetProgramLog);
  PLAIT_IMPORT(nvrtcGetCUBINSize);
  PLAIT_IMPORT(nvrtcGetCUBIN);
  PLAIT_IMPORT(nvrtcGetPTXSize);
  PLAIT_IMPORT(nvrtcGetPTX);
  int major = 0;
  int minor = 0;
  std::vector<int> architectures;  // ascending
};

const Nvrtc& nvrtc() {
  static const Nvrtc& instance = *new Nvrtc;
  return instance;
}

}  // namespace

std::string compiler_identity() {
  return fmt::format("NVRTC {}.{} {}", nvrtc().major, nvrtc().minor, fmt::join(kOptions, " "));
}

std::string why_too_old(int architecture) {
  const Nvrtc& api = nvrtc();
  if (architecture >= api.architectures.front()) return {};
  return fmt::format(
      "CUDA {} compiles for sm_{} and later, not for sm_{}; build plait with an earlier toolkit, or use OpenCL",
      api.major, api.architectures.front(), architecture);
}

std::string compile(const std::string& source, int architecture) {
  const Nvrtc& api = nvrtc();
  const auto newer = std::upper_bound(api.architectures.begin(), api.architectures.end(), architecture);
  if (newer == api.architectures.begin()) fail<DeviceError>("{}", why_too_old(architecture));
  const bool native = newer[-1] == architecture;
  const std::string target = fmt::format("--gpu-architecture={}_{}", native ? "sm" : "compute", newer[-1]);
  std::vector<const char*> options(std::begin(kOptions), std::end(kOptions));
  options.push_back(target.c_str());

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "plait.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program, api.nvrtcDestroyProgram);
  const nvrtcResult result = api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result != NVRTC_SUCCESS)
    fail<DeviceError>("a kernel did not compile ({}):\n{}", api.nvrtcGetErrorString(result),
                      api.read(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  return native ? api.read(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                : api.read(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace plait::cuda
