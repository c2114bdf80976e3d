#pragma once

#include "runtime/scoped.hpp"
#include "runtime/thread_local.hpp"

namespace plait::fusion {

/// While one lives, this thread's chains may grow as long as a Program allows, instead of storing a part of themselves
/// at the usual bound. Whoever makes the outermost one computes its chain before anyone else sees it.
class LongChain : Scoped<int> {
 public:
  LongChain() noexcept : Scoped(depth_, depth_ + 1) {}

  static int depth() { return depth_; }

 private:
  PLAIT_QUICK_THREAD_LOCAL static inline constinit thread_local int depth_ = 0;
};

}  // namespace plait::fusion
