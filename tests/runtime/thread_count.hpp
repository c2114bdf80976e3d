#pragma once

#include "runtime/threads.hpp"

namespace plait::cpu::test {

/// Sets the thread count for a scope.
class Threads {
 public:
  explicit Threads(int count) { set_thread_count(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set_thread_count(before_); }

 private:
  int before_ = thread_count();
};

}  // namespace plait::cpu::test
