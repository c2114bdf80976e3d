#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include <gtest/gtest.h>

namespace plait::test {

/// Calls `f` in a forked child, and returns whether that ended with every expectation met. A child that hangs is ended
/// a minute after the `seconds` that it should take.
template <class F>
bool passes_in_child(const F& f, double seconds = 0) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60 + static_cast<unsigned>(seconds));
    f();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace plait::test
