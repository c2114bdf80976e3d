#pragma once

#include <span>
#include <string>
#include <utility>

namespace plait::cuda {

/// One of NVIDIA's libraries, opened for good. Opening them by hand lets the backend say which is missing, and put off
/// cuBLAS, which is large, until a product needs it.
class SharedLibrary {
 public:
  /// Where the wheels of NVIDIA's libraries may be installed. Call it before any is opened.
  static void set_package_folders(std::span<const std::string> folders);

  /// NVIDIA's driver, which only the system has. Throws DeviceError if it is missing.
  static SharedLibrary driver();
  /// A part of the toolkit, as `package` names it: `cublas` or `cuda_nvrtc`. It is the one that the process has
  /// already, or else a wheel's, the system's or the toolkit's. `companion` is a library that must come from the same
  /// folder. Throws DeviceError if `file` is nowhere.
  static SharedLibrary of_toolkit(const std::string& file, const std::string& package,
                                  const std::string& companion = {});

  /// Opens `file`, if it lies beside this library.
  void open_neighbour(const std::string& file) const;

  /// Throws DeviceError if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  SharedLibrary(std::string file, void* handle) : file_(std::move(file)), handle_(handle) {}

  std::string file_;
  void* handle_;
};

}  // namespace plait::cuda

#define PLAIT_QUOTE(text) #text

/// Declares a member that points to the function `name` in the member `library`. NVIDIA's headers rename some functions
/// by macro, as cuMemAlloc to cuMemAlloc_v2; the name is quoted after that, so the symbol matches the declared type.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name being declared
#define PLAIT_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.find(PLAIT_QUOTE(name)))
