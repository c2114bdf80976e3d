#include "runtime/call_site.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <unwind.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#if __has_include(<link.h>)
#include <link.h>
#endif

#include <fmt/format.h>

namespace plait {
namespace {

constexpr std::size_t kMostFrames = 96;

std::string demangled(const char* symbol) {
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, &status), std::free);
  return name ? name.get() : symbol;
}

/// What to subtract from an address in the file that is mapped at `base`, to have the one that `addr2line` takes.
std::uintptr_t load_bias(const void* base) {
#if __has_include(<link.h>)
  if (static_cast<const ElfW(Ehdr)*>(base)->e_type == ET_EXEC) return 0;
#endif
  return reinterpret_cast<std::uintptr_t>(base);
}

/// The return addresses on the machine's stack.
class NativeSite final : public CallSite {
 public:
  NativeSite() {
    addresses_.reserve(kMostFrames);
    _Unwind_Backtrace(note_frame, &addresses_);
  }

  std::vector<std::string> frames() const override {
    Dl_info library{};
    dladdr(&kMostFrames, &library);
    std::vector<std::string> all, shown;
    for (const std::uintptr_t address : addresses_) {
      Dl_info found{};
      if (dladdr(reinterpret_cast<void*>(address), &found) == 0) continue;  // NOLINT(performance-no-int-to-ptr)
      std::string& line =
          all.emplace_back(fmt::format("{} {:#x}", found.dli_fname, address - load_bias(found.dli_fbase)));
      if (found.dli_sname != nullptr) line += ": " + demangled(found.dli_sname);
      if (found.dli_sname != nullptr || found.dli_fbase != library.dli_fbase) shown.push_back(line);
    }
    // The library's nameless internals tell nothing, unless it has been linked into the program.
    return is_in_program(library) ? all : shown;
  }

  std::string describe() const override {
    std::string text = "from here, innermost first (`addr2line -Cfipe FILE ADDRESS` gives each line):";
    for (const std::string& frame : frames()) text += "\n  " + frame;
    return text;
  }

 private:
  static bool is_in_program(const Dl_info& library) {
    return library.dli_fname == nullptr || std::strstr(library.dli_fname, "libplait.") == nullptr;
  }

  static _Unwind_Reason_Code note_frame(_Unwind_Context* context, void* list) {
    auto& addresses = *static_cast<std::vector<std::uintptr_t>*>(list);
    // A return address may belong to the line after the call.
    if (const std::uintptr_t after = _Unwind_GetIP(context); after != 0) addresses.push_back(after - 1);
    return addresses.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  }

  std::vector<std::uintptr_t> addresses_;
};

constinit std::atomic<std::shared_ptr<const CallSite> (*)()> call_site_source = nullptr;

}  // namespace

std::shared_ptr<const CallSite> current_call_site() {
  const auto source = call_site_source.load();
  return source != nullptr ? source() : std::make_shared<NativeSite>();
}

void set_call_site_source(std::shared_ptr<const CallSite> (*source)()) noexcept { call_site_source = source; }

}  // namespace plait
