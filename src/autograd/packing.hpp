#pragma once

// Something else may keep, in a node's place, the values that it saves for its gradient.

#include <memory>
#include <utility>

#include <plait/tensor.hpp>

#include "runtime/thread_local.hpp"

namespace plait::autograd {

class Packed {
 public:
  virtual ~Packed() = default;
  /// The value, with the shape, dtype and device that it had. It may be asked for many times, on any thread.
  virtual Tensor unpack() = 0;
  /// A pass that keeps the graph has finished with the value.
  virtual void forget() {}
};

class Packer {
 public:
  virtual ~Packer() = default;
  /// Null leaves `value` to the node of `operation`. Keeping the handle itself could make a cycle.
  virtual std::shared_ptr<Packed> pack(const Tensor& value, const char* operation) = 0;

  /// Makes `packer` this thread's, and returns the one that was. The thread owns it, so Python's blocks may end in any
  /// order.
  static std::shared_ptr<Packer> install(std::shared_ptr<Packer> packer) noexcept {
    thread_local std::shared_ptr<Packer> installed;
    current = packer.get();
    return std::exchange(installed, std::move(packer));
  }

  /// The one that this thread's operations save through, or null.
  PLAIT_QUICK_THREAD_LOCAL static inline constinit thread_local Packer* current = nullptr;
};

/// Installs a packer, or none, for as long as it lives.
class WithPacker {
 public:
  [[nodiscard]] explicit WithPacker(std::shared_ptr<Packer> packer) : before_(Packer::install(std::move(packer))) {}
  WithPacker(const WithPacker&) = delete;
  WithPacker& operator=(const WithPacker&) = delete;
  ~WithPacker() { Packer::install(std::move(before_)); }

 private:
  std::shared_ptr<Packer> before_;
};

[[noreturn]] void fail_overwritten(const char* operation, const Tensor& value);

}  // namespace plait::autograd
