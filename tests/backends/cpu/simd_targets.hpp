#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <vector>

#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu::test {

/// Calls `f` once with each SIMD target that is compiled and that this processor runs.
template <class F>
void on_every_target(const F& f) {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  static const Kernels best = kernels();
  for (const int64_t target : targets) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    kernels() = choose_kernels();
    EXPECT_STREQ(kernels().target, hwy::TargetName(target));
    f();
  }
  hwy::SetSupportedTargetsForTest(0);
  kernels() = best;
}

}  // namespace plait::cpu::test
