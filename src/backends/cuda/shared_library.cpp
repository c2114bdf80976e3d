#include "backends/cuda/shared_library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/fail.hpp"

namespace plait::cuda {
namespace {

using Path = std::filesystem::path;

constexpr int kMajor = CUDA_VERSION / 1000;
constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;

std::vector<std::string>& package_folders() {
  static auto& folders = *new std::vector<std::string>;
  return folders;
}

// Wheels come first because PyTorch needs its own, and would be given whichever was loaded before it. An empty folder
// stands for the system's search.
std::vector<Path> folders_for(const std::string& package) {
  std::vector<Path> folders;
  for (const std::string& packages : package_folders()) {
    // Since CUDA 13 the wheels share one folder. Before, each had its own.
    for (const std::string& wheel : {fmt::format("cu{}", kMajor), package})
      folders.push_back(Path(packages) / "nvidia" / wheel / "lib");
  }
  folders.emplace_back();
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0')
    for (const char* libraries : {"lib64", "lib"}) folders.push_back(Path(home) / libraries);
  folders.emplace_back(PLAIT_CUDA_LIBRARY_DIR);
  return folders;
}

std::string wheel_name(std::string package) {
  std::ranges::replace(package, '_', '-');
  return kMajor < 13 ? fmt::format("nvidia-{}-cu{}", package, kMajor) : fmt::format("nvidia-{}=={}.*", package, kMajor);
}

}  // namespace

void SharedLibrary::set_package_folders(std::span<const std::string> folders) {
  package_folders().assign(folders.begin(), folders.end());
}

SharedLibrary SharedLibrary::driver() {
  constexpr const char* kFile = "libcuda.so.1";
  void* handle = dlopen(kFile, kFlags);
  if (handle == nullptr) fail<DeviceError>("{} could not be loaded; install NVIDIA's driver", kFile);
  return {kFile, handle};
}

SharedLibrary SharedLibrary::of_toolkit(const std::string& file, const std::string& package,
                                        const std::string& companion) {
  if (void* handle = dlopen(file.c_str(), kFlags | RTLD_NOLOAD)) return {file, handle};
  for (const Path& folder : folders_for(package)) {
    if (std::error_code unknown; !folder.empty()) {
      if (!exists(folder / file, unknown)) continue;
      // The loader would prefer one of another version in LD_LIBRARY_PATH.
      if (!companion.empty()) dlopen((folder / companion).c_str(), kFlags);
    }
    if (void* handle = dlopen((folder / file).c_str(), kFlags)) return {file, handle};
  }
  fail<DeviceError>("{} could not be loaded; run pip install '{}', or install the CUDA toolkit and set CUDA_HOME", file,
                    wheel_name(package));
}

void SharedLibrary::open_neighbour(const std::string& file) const {
  const link_map* own = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, &own) == 0) dlopen(Path(own->l_name).replace_filename(file).c_str(), kFlags);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} has no {}; install a newer version", file_, symbol);
  return address;
}

}  // namespace plait::cuda
