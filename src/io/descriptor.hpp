#pragma once

#include <unistd.h>

#include "io/fault.hpp"

namespace plait::io {

/// Owns an open file.
class Descriptor {
 public:
  /// Takes what a system call returned, and throws for `step` if that is a failure.
  Descriptor(int result, const char* step) : number_(result) {
    if (result < 0) fail_with_errno(step);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace plait::io
