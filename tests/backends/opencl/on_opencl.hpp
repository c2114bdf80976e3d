#pragma once

#include <algorithm>
#include <cstdlib>

#include <plait/plait.hpp>

#include "process/child.hpp"

namespace plait::test {

/// Runs `f` in a process that has not yet loaded the driver, or skips the test if there is no device.
template <class F>
void in_fresh_process(const F& f) {
  static const bool has_device = passes_in_child([] {
    if (std::ranges::count(devices(), Device("opencl")) == 0) std::_Exit(1);
  });
  if (!has_device) GTEST_SKIP() << "there is no OpenCL device";
  EXPECT_TRUE(passes_in_child([&] { EXPECT_NO_THROW(f()); }, 240));
}

/// Small whole numbers, whose sums are exact in any order.
inline Tensor whole_numbers(const Shape& shape) {
  manual_seed(shape[0]);
  return randint(0, 9, shape).to(float32);
}

inline void expect_product_as_on_cpu(const Shape& left, const Shape& right) {
  const Tensor a = whole_numbers(left);
  const Tensor b = whole_numbers(right);
  EXPECT_TRUE(equal(matmul(a.to("opencl"), b.to("opencl")).cpu(), matmul(a, b)));
}

}  // namespace plait::test
