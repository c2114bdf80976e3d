#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <limits>

namespace plait::test {

/// The limits that this program adds to those of the real OpenCL driver: it reports them, and refuses what breaks them.
/// Set them before the device is opened.
struct StrictDriver {
  std::size_t kernel_work_group = std::numeric_limits<std::size_t>::max();
  std::size_t largest_buffer = std::numeric_limits<std::size_t>::max();
  cl_uint address_bits = 64;
  /// Launches are then only checked and counted.
  bool skips_launches = false;

  std::uint64_t work_items = 0;
  std::size_t last_work_group = 0;
  cl_device_id opened = nullptr;
};

inline StrictDriver strict_driver;

}  // namespace plait::test
