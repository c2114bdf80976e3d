// Makes allocations fail, on every thread.
#pragma once

#include <cstdint>

namespace plait::test {

enum class Scarce : std::uint8_t {
  /// One call of `operator new`.
  one_object,
  /// From some point on, the `malloc` and `mmap` that serve large tensors, scratch memory and generated code.
  buffers,
  /// From some point on, all of those.
  everything
};

/// While this lives, the first `granted` requests of its kind succeed and the next one fails.
class Shortage {
 public:
  Shortage(Scarce kind, std::int64_t granted);
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage();
};

/// Whether the latest Shortage refused anything.
bool has_refused();

/// Grows with each allocation and shrinks as much when that is given back.
std::int64_t memory_held();

}  // namespace plait::test
