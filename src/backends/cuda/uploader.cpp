#include "backends/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>

#include "core/rounding.hpp"

namespace plait::cuda {

Uploader::Uploader() {
  void* ring = nullptr;
  check(api().cuMemHostAlloc(&ring, kParts * kPartBytes, 0), "allocate page-locked memory");
  ring_ = static_cast<std::byte*>(ring);
  for (CUevent& event : drained_) check(api().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
}

void Uploader::upload(CUdeviceptr to, const void* from, std::size_t bytes) {
  constexpr std::size_t kAlignment = 256;
  for (std::size_t done = 0; done < bytes;) {
    if (used_ == kPartBytes) {
      const std::size_t next = (part_ + 1) % kParts;
      check(api().cuEventRecord(drained_[part_], CU_STREAM_LEGACY), "record an event");
      check(api().cuEventSynchronize(drained_[next]), "wait for an upload");  // returns at once if never recorded
      part_ = next;
      used_ = 0;
    }
    const std::size_t piece = std::min(bytes - done, kPartBytes - used_);
    std::byte* const staged = ring_ + part_ * kPartBytes + used_;
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, piece);
    check(api().cuMemcpyHtoDAsync(to + done, staged, piece, CU_STREAM_LEGACY), "upload");
    used_ += round_up(piece, kAlignment);
    done += piece;
  }
}

}  // namespace plait::cuda
