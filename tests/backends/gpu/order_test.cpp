#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

TEST_P(DeviceTest, OneKernelScansAnyShape) {
  const Shape shapes[] = {{1, 1, 1},     {1, 9, 1},   {700, 3, 1},   {3, 2049, 1}, {1, 400003, 1},
                          {2, 70001, 3}, {5, 7, 300}, {1, 9000, 40}, {90, 100, 2}};
  for (const auto& [dtype, kind] : {std::pair{float32, Reduce::sum}, {int64, Reduce::prod}, {int8, Reduce::sum}}) {
    const int64_t built = device().kernels_built();
    for (const Shape& shape : shapes) {
      SCOPED_TRACE(shape);
      Elements in = whole(dtype, numel(shape) + 1, 1, 9);
      for (int64_t i = 0; i < in.size() && kind == Reduce::prod; ++i) in.set(i, in.word(i) | 1);  // odd, so never zero
      on_both(Scan{
          kind, shape[0], shape[1], shape[2], {keep(in).memory, dtype, pick(0, 1), {}}, blank(dtype, shape).memory});
      expect_all_same();
    }
    EXPECT_LE(device().kernels_built() - built, 1);
  }
}

TEST_P(DeviceTest, HalfPrecisionScansAreKeptInFloat32) {
  on_both(Scan{Reduce::sum, 1, 50000, 1, keep(whole(bfloat16, 50000, 1, 3)), blank(bfloat16, {50000}).memory});
  expect_all_same();
}

TEST_P(DeviceTest, SortsEveryDTypeStablyBothWays) {
  const Shape shapes[] = {{1, 1}, {900, 3}, {70, 64}, {3, 1025}, {2, 2048}, {3, 2049}, {2, 11001}};
  for (const DType dtype : all_dtypes()) {
    const Elements numbers = awkward(dtype);
    for (const Shape& shape : shapes) {
      const bool descending = pick(0, 1) == 0;
      SCOPED_TRACE(testing::Message() << shape << (descending ? " descending" : ""));
      Elements in = random(dtype, numel(shape) + 3);
      for (int64_t i = 0; i < in.size(); i += 2) in.copy(i, numbers, pick(0, numbers.size() - 1));
      on_both(Sort{shape[0],
                   shape[1],
                   descending,
                   {keep(in).memory, dtype, 3, {}},
                   blank(dtype, shape).memory,
                   blank(int64, shape).memory});
      expect_all_same();
    }
  }
}

TEST_P(DeviceTest, SortsALongRow) {
  constexpr int64_t kLength = 300007;
  on_both(Sort{1, kLength, false, keep(random(float32, kLength)), blank(float32, {kLength}).memory,
               blank(int64, {kLength}).memory});
  expect_all_same();
}

}  // namespace
}  // namespace plait::gpu::test
