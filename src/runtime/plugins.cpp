#include "runtime/plugins.hpp"

#include <dlfcn.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include <filesystem>

namespace plait {
namespace {

/// Empty if the loader cannot tell.
std::filesystem::path file_that_holds_plait() {
  Dl_info own;
  if (dladdr(reinterpret_cast<void*>(&open_plugin), &own) == 0) return {};
#ifdef __linux__
  // The loader knows the program itself only by its first argument, which need not be a path.
  Dl_info program;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program) != 0 && program.dli_fbase == own.dli_fbase) {
    std::error_code unknown;
    return std::filesystem::read_symlink("/proc/self/exe", unknown);
  }
#endif
  return own.dli_fname;
}

}  // namespace

const void* open_plugin(const std::string& file, int flags, const char* symbol) {
  // $ORIGIN in the search path would not do: a program that links the archive has none, and a sanitizer's dlopen
  // ignores its caller's.
  const std::filesystem::path beside = file_that_holds_plait().replace_filename(file);
  std::error_code unknown;
  void* library = dlopen(std::filesystem::exists(beside, unknown) ? beside.c_str() : file.c_str(), flags);
  return library != nullptr ? dlsym(library, symbol) : nullptr;
}

}  // namespace plait
