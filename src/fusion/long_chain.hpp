#pragma once

#include "runtime/thread_local.hpp"

namespace plait::fusion {

/// While one lives, this thread's chains may grow as long as a Program allows, instead of storing a part of themselves
/// at the usual bound. Whoever makes the outermost one computes its chain before anyone else sees it.
class LongChain {
 public:
  LongChain() { ++depth_; }
  LongChain(const LongChain&) = delete;
  LongChain& operator=(const LongChain&) = delete;
  ~LongChain() { --depth_; }

  static int depth() { return depth_; }

 private:
  PLAIT_QUICK_THREAD_LOCAL static inline constinit thread_local int depth_ = 0;
};

}  // namespace plait::fusion
