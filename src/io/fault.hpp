#pragma once

// The code of a format throws the cause alone. files.cpp adds the operation and the path.

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "core/excerpt.hpp"
#include "core/fail.hpp"

namespace plait::io {

/// What is wrong with a file.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Names the tensor in any fault of `work`.
template <class F>
auto on_tensor(std::string_view name, const F& work) try {
  return work();
} catch (const Fault& fault) {
  fail<Fault>("tensor '{}': {}", excerpt(name), fault.what());
}

[[noreturn]] inline void fail_with_errno(const char* step, int number = errno) {
  throw std::system_error(number, std::generic_category(), step);
}

}  // namespace plait::io
