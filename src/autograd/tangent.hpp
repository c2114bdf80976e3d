#pragma once

// Forward mode. A tensor carries a tangent for each enclosing `jvp` that it depends on. A tangent is never written to:
// a write to the tensor gives it a new one. The tangent of a level may itself carry those of lower levels.

#include <atomic>
#include <memory>

#include <plait/tensor.hpp>

#include "array/batch.hpp"
#include "autograd/modes.hpp"

namespace plait::autograd {

class ForwardLevel;

/// A link in a tensor's list of tangents, which runs from the highest level down.
class Tangent : public InBlock {
 public:
  struct Registry;

  Tangent(std::shared_ptr<Registry> registry, Tensor value, Ref<Tangent> lower);
  Tangent(const Tangent&) = delete;
  Tangent& operator=(const Tangent&) = delete;
  ~Tangent();

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept;

  const std::shared_ptr<Registry> registry;
  const Level level;
  /// Undefined once the level has ended.
  Tensor value;
  const Ref<Tangent> lower;

 private:
  friend class ForwardLevel;

  std::atomic<std::uint32_t> references_ = 1;
  // Among all those of its level.
  Tangent* next_ = nullptr;
  Tangent** pointed_from_ = nullptr;
};

/// The first of `tangents` that this thread's modes let it see, or null.
const Tangent* first_visible(const Ref<Tangent>& tangents);
/// Undefined if there is none.
Tensor tangent_at(const Ref<Tangent>& tangents, Level level);

/// One call of `jvp`. Its end drops all of its tangents, since a graph that saved one may also be that one's history.
class ForwardLevel {
 public:
  ForwardLevel();
  ForwardLevel(const ForwardLevel&) = delete;
  ForwardLevel& operator=(const ForwardLevel&) = delete;
  ~ForwardLevel();

  /// Whether this thread has begun one that has not ended.
  static bool is_any_open();

  /// Gives `tangent` to `x`, which is no view and has none of this level or a higher one.
  void attach(const Tensor& x, Tensor tangent) const;
  /// Undefined if `x` does not depend on this level.
  Tensor tangent_of(const Tensor& x) const;
  /// Whether this thread's operations pass on its tangents, as they do not inside a Function.
  bool is_visible() const;
  /// This thread's modes, with its tangents and those of higher levels hidden.
  Modes modes_below() const;

 private:
  std::shared_ptr<Tangent::Registry> registry_;
  Modes before_;
  /// Counts those of its thread, and another thread may end it.
  std::shared_ptr<const int> thread_mark_;
};

/// `detach`, for reverse mode alone: the tangents stay, also without their history.
Tensor without_history(const Tensor& x);

}  // namespace plait::autograd
