#pragma once

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <utility>
#include <vector>

namespace plait::test {

/// Each signal's handler, and whether the calling thread blocks it.
inline std::vector<std::pair<void (*)(int), int>> signal_settings() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<void (*)(int), int>> settings;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    settings.emplace_back(action.sa_handler, sigismember(&blocked, number));
  }
  return settings;
}

/// Sends the process a signal that this thread then waits for. Any other thread that takes it ends the process.
inline int send_and_await(int number) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, number);
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  kill(getpid(), number);
  int taken = 0;
  sigwait(&awaited, &taken);
  return taken;
}

}  // namespace plait::test
