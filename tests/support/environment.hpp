#pragma once

// How the environment steers a run:
//   PLAIT_TEST_DEVICE   the default device of the tests; "cpu" unless set
//   PLAIT_TEST_SAMPLE   N, to run one in N of the table-driven cases where compiling kernels is slow
//   PLAIT_TEST_SECONDS  how long each stress test goes on

#include <cstdint>
#include <string_view>

#include <plait/device.hpp>

namespace plait::test {

Device test_device();
inline bool on_gpu() { return !test_device().is_cpu(); }

/// The most that one call of a math function may be off: plait's own bound, or the widest that OpenCL and CUDA
/// document.
inline double math_ulps() { return on_gpu() ? 16 : 4; }

/// A hash that is the same on every platform, so that a case's label fixes its data.
std::uint64_t seed_of(std::string_view label);

/// Whether the case with this label is part of the run.
bool is_sampled(std::string_view label);

/// How long a stress test should go on: `usual` unless the environment says otherwise.
double test_seconds(double usual);

}  // namespace plait::test
