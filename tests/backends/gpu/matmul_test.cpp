#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// The operands are small whole numbers, so that every sum is exact in the compute type, and in no narrower one.
TEST_P(DeviceTest, ProductsAgreeInEveryLayout) {
  for (const DType dtype : {float32, float64, float16, bfloat16, int8, uint64}) {
    // On a processor CLBlast spends seconds compiling each layout, and float32 has already tried them all.
    const int trials = dtype == float64 && !is_gpu() ? 6 : 40;
    for (int trial = 0; trial < trials && !HasFailure(); ++trial) {
      const auto size = [&] { return pick(0, 3) == 0 ? 1 : pick(2, 90); };
      Product product{{}, size(), size(), size(), {}, {}, nullptr};
      for (int64_t d = trial % 3; d > 0; --d) product.batch.push_back(pick(1, 3));
      const Shape out_shape = with_matrix(product.batch, product.m, product.n);
      SCOPED_TRACE(testing::Message() << out_shape << " over " << product.k << ", trial " << trial);
      product.a = scrambled(dtype, with_matrix(product.batch, product.m, product.k), true, 1, 20);
      product.b = scrambled(dtype, with_matrix(product.batch, product.k, product.n), true, 1, 20);
      Elements out(dtype, numel(out_shape) + 16);
      for (int64_t i = 0; i < out.size(); ++i) out.set(i, std::nan(""));  // a BLAS must not scale this by zero
      product.out = keep(out).memory;
      on_both(product);
      expect_all_same();
    }
  }
}

TEST_P(DeviceTest, ABatchThatSharesItsWeightsIsOneProduct) {
  for (const int64_t m : {1, 7}) {
    const Access weights{keep(whole(float32, 200, 1, 9)).memory, float32, 0, {0, 0, 1, 20}};
    const Access inputs = keep(whole(float32, 6 * m * 20, 1, 9), {2, 3, m, 20});
    on_both(Product{{2, 3}, m, 10, 20, inputs, weights, blank(float32, {6 * m * 10}).memory});
    expect_all_same();
  }
}

TEST_P(DeviceTest, Float32ProductsKeepEveryBitOfTheirOperands) {
  constexpr int64_t kSide = 256;
  Elements identity = whole(float32, kSide * kSide, 0, 0);
  for (int64_t i = 0; i < kSide; ++i) identity.set(i * kSide + i, 1);
  const Shape shape = {kSide, kSide};
  on_both(Product{{},
                  kSide,
                  kSide,
                  kSide,
                  keep(random(float32, numel(shape)), shape),
                  keep(identity, shape),
                  blank(float32, shape).memory});
  expect_all_same();
}

TEST_P(DeviceTest, LongHalfPrecisionProductsAreSummedInFloat32) {
  constexpr int64_t kDepth = 1 << 15;
  for (const DType dtype : {float16, bfloat16}) {
    on_both(Product{{},
                    16,
                    16,
                    kDepth,
                    keep(whole(dtype, 16 * kDepth, -9, 9), {16, kDepth}),
                    keep(whole(dtype, 16 * kDepth, -9, 9), {kDepth, 16}),
                    blank(dtype, {16, 16}).memory});
    expect_all_same();
  }
}

}  // namespace
}  // namespace plait::gpu::test
