#include "runtime/signals.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <string_view>

namespace plait {
namespace {

// Any other new handler stays: another of the program's threads may have installed it, or a driver that needs it.
bool is_an_intruders(void (*handler)(int)) {
  // Those that hold LLVM, and then Open MPI and the networks' libraries.
  constexpr std::string_view kIntruders[] = {"libLLVM",     "libpocl", "clang",  "comgr",
                                             "libopen-pal", "libucs",  "libpsm", "libinfinipath"};
  Dl_info place;
  if (dladdr(reinterpret_cast<void*>(handler), &place) == 0 || place.dli_fname == nullptr) return false;
  const std::string_view path = place.dli_fname;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return file.starts_with("lib") &&
         std::ranges::any_of(kIntruders, [&](auto name) { return file.find(name) != std::string_view::npos; });
}

}  // namespace

sigset_t signals_for_the_program() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) sigdelset(&signals, own);
  return signals;
}

KeepSignals::KeepSignals() {
  const sigset_t blocked = signals_for_the_program();
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_);
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
}

KeepSignals::~KeepSignals() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction now {};
    sigaction(number, nullptr, &now);
    if (now.sa_handler != actions_[number].sa_handler && is_an_intruders(now.sa_handler))
      sigaction(number, &actions_[number], nullptr);
  }
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

}  // namespace plait
