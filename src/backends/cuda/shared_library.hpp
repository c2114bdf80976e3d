#pragma once

#include <string>

namespace plait::cuda {

/// One of NVIDIA's libraries, opened for good. Opening them by hand lets the backend say which is missing, and put off
/// cuBLAS, which is large, until a product needs it.
class SharedLibrary {
 public:
  /// Looks where the system does, then in the toolkit. Null if `file` is nowhere.
  static void* try_open(const std::string& file);

  /// Throws DeviceError, ending with `cure`, if `file` is nowhere.
  SharedLibrary(std::string file, const char* cure);

  /// Throws DeviceError if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  std::string file_;
  void* handle_;
};

}  // namespace plait::cuda

#define PLAIT_QUOTE(text) #text

/// Declares a member that points to the function `name` in the member `library`. NVIDIA's headers rename some functions
/// by macro, as cuMemAlloc to cuMemAlloc_v2; the name is quoted after that, so the symbol matches the declared type.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name being declared
#define PLAIT_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.find(PLAIT_QUOTE(name)))
