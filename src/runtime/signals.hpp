#pragma once

#include <array>
#include <csignal>

namespace plait {

/// Those that no thread but the program's own should take. A signal goes to any thread that does not block it, where
/// `sigwait` would miss it and it would interrupt nobody. Those of a fault are left out for crash handlers, and SIGPROF
/// for profilers.
sigset_t signals_for_the_program();

/// Surrounds a call that may start a GPU driver, its compiler or MPI. LLVM takes over most signals when it first runs,
/// and swallows SIGUSR1; PoCL skips every integer division by zero in the process; UCX takes SIGHUP. This takes their
/// handlers out again. Meanwhile the thread blocks the program's signals, so they wait for their own handlers, and the
/// driver's new threads never take them.
class KeepSignals {
 public:
  KeepSignals();
  KeepSignals(const KeepSignals&) = delete;
  KeepSignals& operator=(const KeepSignals&) = delete;
  ~KeepSignals();

 private:
  sigset_t mask_{};
  std::array<struct sigaction, NSIG> actions_{};
};

}  // namespace plait
