// Watches plait through MPI's profiling interface, by which a program may stand in for any of its functions.

#include <mpi.h>

#include <atomic>
#include <thread>

#include "distributed/world.hpp"

namespace {

std::atomic<std::int64_t> floats_sent = 0;

}  // namespace

extern "C" [[gnu::visibility("default")]] int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type,
                                                             MPI_Op op, MPI_Comm ranks, MPI_Request* request) {
  if (type == MPI_FLOAT) floats_sent += count;
  return PMPI_Iallreduce(in, out, count, type, op, ranks, request);
}

namespace plait::test {
namespace {

using Overlap = World;

TEST_F(Overlap, TheFirstBucketIsSentBeforeTheBackwardPassEnds) {
  constexpr int64_t kWidth = 600;
  constexpr int64_t kLayerFloats = kWidth * (kWidth + 1);
  const nn::Linear early(kWidth, kWidth), late(kWidth, kWidth);
  int64_t sent_midway = 0;
  // This holds the pass up between the two layers, until something has been sent.
  early.register_forward_hook([&](const Tensor&, const Tensor& hidden) {
    hidden.register_hook([&](const Tensor&) {
      for (int tries = 0; floats_sent == 0 && tries < 60'000; ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      sent_midway = floats_sent;
      EXPECT_FALSE(early.weight.grad().defined());
      return Tensor();
    });
    return Tensor();
  });
  const nn::parallel::DistributedDataParallel model(nn::Sequential(early, late));
  model(randn({2, kWidth})).sum().backward();
  EXPECT_GE(sent_midway, kLayerFloats);
  EXPECT_LT(sent_midway, 2 * kLayerFloats);
  EXPECT_GE(floats_sent, 2 * kLayerFloats);
}

}  // namespace
}  // namespace plait::test
