#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "primitives/host/dlpack.hpp"  // for the versioned struct, which an old <dlpack/dlpack.h> lacks

namespace plait {
namespace {

TEST(DLPack, DescribesAViewAndKeepsItAlive) {
  DLManagedTensor* lent = to_dlpack((arange(12, {.dtype = int16}).view(3, 4) * 2)(slice({}, {}, -1), slice(1, {}, 2)));
  const DLTensor& seen = lent->dl_tensor;
  EXPECT_EQ(seen.device.device_type, kDLCPU);
  EXPECT_TRUE(seen.dtype.code == kDLInt && seen.dtype.bits == 16 && seen.dtype.lanes == 1);
  EXPECT_EQ(Shape(seen.shape, seen.shape + seen.ndim), (Shape{3, 2}));
  EXPECT_EQ(Shape(seen.strides, seen.strides + seen.ndim), (Shape{-4, 2}));
  EXPECT_EQ(static_cast<const std::int16_t*>(seen.data)[-8 + 2], 6);
  lent->deleter(lent);
}

TEST(DLPack, SharesMemoryBothWaysForEveryDType) {
  for (const DType dtype :
       {bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32, float64}) {
    const Tensor x = zeros({2, 3}, {.dtype = dtype});
    const Tensor shared = from_dlpack(to_dlpack(x.t()));
    shared(2, 0) = 1;
    EXPECT_EQ(shared.dtype(), dtype);
    EXPECT_EQ(x.to_vector<int>(), (std::vector{0, 0, 1, 0, 0, 0}));
  }
  EXPECT_EQ(from_dlpack(to_dlpack(zeros({0, 3}))).shape(), (Shape{0, 3}));
  EXPECT_EQ(from_dlpack(to_dlpack(tensor(5))).item<int>(), 5);
}

TEST(DLPack, LentMemoryIsReadAtTheCall) {
  const Tensor x = ones({100'000}) * 2;
  const Tensor before = x + 1;
  const Tensor shared = from_dlpack(to_dlpack(x));
  const Tensor after = x + 2;
  shared.zero_();
  EXPECT_EQ((before + after + x).amin().item<int>(), 7);
}

TEST(DLPack, TakesOverOnlyWhatItAccepts) {
  float memory[] = {1, 2, 3};
  std::int64_t size = 2;
  int deletions = 0;
  DLManagedTensor given{{memory, {kDLCPU, 0}, 1, {kDLComplex, 64, 1}, &size, nullptr, sizeof(float)},
                        &deletions,
                        [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  EXPECT_THROW((void)from_dlpack(&given), TypeError);
  given.dl_tensor.dtype = {kDLFloat, 32, 1};
  given.dl_tensor.device = {kDLVulkan, 0};
  EXPECT_THROW((void)from_dlpack(&given), DeviceError);
  EXPECT_EQ(deletions, 0);
  given.dl_tensor.device = {kDLCPU, 0};
  EXPECT_EQ(from_dlpack(&given).to_vector<float>(), (std::vector{2.f, 3.f}));
  EXPECT_EQ(deletions, 1);
  EXPECT_THROW((void)to_dlpack(ones({1}).requires_grad_()), AutogradError);
}

TEST(DLPack, ReadOnlyMemoryStaysSoOrIsNotLent) {
  float memory[] = {1, 2};
  const Tensor x = from_blob(memory, {2}, float32, {.read_only = true});
  EXPECT_THROW((void)to_dlpack(x), ValueError);
  DLManagedTensorVersioned* lent = to_dlpack_versioned(x);
  EXPECT_EQ(lent->version.major, 1);
  EXPECT_EQ(lent->flags, 1);
  EXPECT_EQ(lent->dl_tensor.data, memory);
  EXPECT_THROW(from_dlpack(lent).zero_(), ValueError);

  DLManagedTensorVersioned* copy = to_dlpack_versioned(x, {.copy = true});
  EXPECT_EQ(copy->flags, 2);
  EXPECT_EQ(from_dlpack(copy).add_(1).sum().item<int>(), 5);
  EXPECT_EQ(from_dlpack(to_dlpack(x, {.copy = true})).add_(1).sum().item<int>(), 5);
  EXPECT_EQ(x.sum().item<int>(), 3);
}

TEST(DLPack, TheVersionedStructSharesWritesAndIsCheckedForItsMajorVersion) {
  const Tensor x = zeros({3});
  DLManagedTensorVersioned* lent = to_dlpack_versioned(x);
  EXPECT_EQ(lent->flags, 0);
  lent->version = {2, 0};
  EXPECT_THROW((void)from_dlpack(lent), ValueError);
  lent->version = {1, 99};
  lent->dl_tensor.device.device_type = kDLCUDAHost;
  from_dlpack(lent).fill_(2);
  EXPECT_EQ(x.sum().item<int>(), 6);
}

}  // namespace
}  // namespace plait
