#include "backends/cuda/shared_library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "core/fail.hpp"

namespace plait::cuda {

void* SharedLibrary::try_open(const std::string& file) {
  std::vector<std::string> paths = {file};
  if (const char* home = std::getenv("CUDA_HOME")) paths.push_back(fmt::format("{}/lib64/{}", home, file));
  paths.push_back(PLAIT_CUDA_LIBRARY_DIR "/" + file);
  for (const std::string& path : paths)
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  return nullptr;
}

SharedLibrary::SharedLibrary(std::string file, const char* cure) : file_(std::move(file)), handle_(try_open(file_)) {
  if (handle_ == nullptr) fail<DeviceError>("{} could not be loaded; {}", file_, cure);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} has no {}; install a newer version", file_, symbol);
  return address;
}

}  // namespace plait::cuda
