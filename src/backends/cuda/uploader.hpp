#pragma once

#include <array>
#include <cstddef>

#include "backends/cuda/api.hpp"

namespace plait::cuda {

/// Copies to the device through a ring of page-locked memory. The caller's memory is free at once, and the host waits
/// for the stream only when it has gone all round the ring. The device's context must be current throughout.
class Uploader {
 public:
  Uploader();

  void upload(CUdeviceptr to, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t kParts = 4;
  static constexpr std::size_t kPartBytes = std::size_t{2} << 20;

  std::byte* ring_ = nullptr;
  std::array<CUevent, kParts> drained_{};
  std::size_t part_ = 0;
  std::size_t used_ = 0;
};

}  // namespace plait::cuda
