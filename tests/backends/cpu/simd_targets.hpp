#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "backends/cpu/simd/kernels.hpp"

namespace plait::test {

/// Calls `f` once with each SIMD target that is compiled and that this processor runs.
template <class F>
void on_every_target(const F& f) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    static const cpu::Kernels best = cpu::kernels();
    hwy::SetSupportedTargetsForTest(target);
    cpu::kernels() = cpu::choose_kernels();
    hwy::SetSupportedTargetsForTest(0);
    EXPECT_STREQ(cpu::kernels().target, hwy::TargetName(target));
    SCOPED_TRACE(cpu::kernels().target);
    f();
    cpu::kernels() = best;
  }
}

}  // namespace plait::test
