// An Array that reads its storage as another dtype than it was made in.

#include <algorithm>
#include <cstring>

#include <gtest/gtest.h>

#include "fusion/support.hpp"

namespace plait::test {
namespace {

/// All the bytes of the storage of `x`, as a row of `dtype`.
Tensor as(DType dtype, const Tensor& x) {
  Array array(array_of(x).buffer, dtype);
  array.layout.set_dense({array.capacity()});
  return wrap(std::move(array));
}

template <class To, class From>
std::vector<To> bytes_as(const std::vector<From>& values) {
  std::vector<To> result(values.size() * sizeof(From) / sizeof(To));
  std::memcpy(result.data(), values.data(), result.size() * sizeof(To));
  return result;
}

/// A length for the direct loops, and one for passes.
class Reinterpreting : public testing::TestWithParam<std::int64_t> {
 protected:
  const std::int64_t size = GetParam();
  const std::vector<float> values = table(size, whole);

 private:
  Settings settings_{true};
};

INSTANTIATE_TEST_SUITE_P(, Reinterpreting, testing::Values(10, 20'006));

TEST_P(Reinterpreting, ReadsTheBytesOfAFilledStorage) {
  const Tensor x = wholes(size);
  EXPECT_EQ(as(int32, x).to_vector<std::int32_t>(), bytes_as<std::int32_t>(values));
  EXPECT_EQ((as(uint8, x) + 0).to_vector<std::uint8_t>(), bytes_as<std::uint8_t>(values));
  EXPECT_EQ(as(int64, x).clone().to_vector<std::int64_t>(), bytes_as<std::int64_t>(values));
}

TEST_P(Reinterpreting, LeavesTheStorageAsItWasMade) {
  const Tensor bytes = as(uint8, wholes(size));
  EXPECT_EQ(array_of(bytes).buffer->dtype(), float32);
  EXPECT_EQ(bytes.storage().dtype(), uint8);
  EXPECT_EQ(bytes.storage().size(), 4 * size);
  EXPECT_TRUE(array_of(bytes).is_whole());
  EXPECT_FALSE(array_of(bytes.narrow(0, 0, size)).is_whole());
}

TEST_P(Reinterpreting, CarriesOverToViews) {
  const Tensor bytes = as(uint8, wholes(size));
  const std::uint8_t last = bytes_as<std::uint8_t>(values).back();
  for (const Tensor& view : {bytes.view({size, 4}).select(0, -1).select(0, 3), bytes.as_strided({}, {}, 4 * size - 1),
                             bytes.detach().select(0, -1)}) {
    EXPECT_EQ(view.dtype(), uint8);
    EXPECT_EQ(view.item<std::uint8_t>(), last);
  }
  EXPECT_ANY_THROW(static_cast<void>(bytes.as_strided({}, {}, 4 * size)));
}

TEST_P(Reinterpreting, ReadsThePendingResultAndNotItsValue) {
  const std::vector<std::int32_t> bits = bytes_as<std::int32_t>(table(size, [](auto i) { return whole(i) * 2; }));
  const auto doubled = [&] {
    const Tensor x = wholes(size) * 2;
    EXPECT_TRUE(size < 100 || is_pending(x));
    return as(int32, x);
  };
  EXPECT_EQ((doubled() + 0).to_vector<std::int32_t>(), bits);
  EXPECT_EQ(doubled().max().item<std::int32_t>(), std::ranges::max(bits));
  EXPECT_EQ(empty({size}, {.dtype = int32}).copy_(doubled()).to_vector<std::int32_t>(), bits);
  EXPECT_EQ((as(int32, ones({size})) + 0).to_vector<std::int32_t>(), std::vector<std::int32_t>(size, 0x3f800000));
}

TEST_P(Reinterpreting, ReadsOneStorageAsTwoDTypesInOnePass) {
  const Tensor x = wholes(size);
  const auto plus_sign_bit = [](auto i) { return whole(i) + (whole(i) < 0 ? 1 : 0); };
  EXPECT_TRUE(holds(x + (as(int32, x) < 0), plus_sign_bit));
}

TEST_P(Reinterpreting, WritesThroughAfterEarlierReadersHaveRead) {
  const Tensor x = wholes(size) + 0, earlier = x + 1;
  as(int32, x).bitwise_and_(0x7fffffff);
  EXPECT_TRUE(holds(x, [](auto i) { return std::abs(whole(i)); }));
  EXPECT_TRUE(holds(earlier, [](auto i) { return whole(i) + 1; }));
}

TEST_P(Reinterpreting, ConvertsWhenCopiedOntoItsOwnBytes) {
  const Tensor x = wholes(size), integers = as(int32, x);
  integers.copy_(x);
  EXPECT_TRUE(holds(integers, whole));
}

TEST_P(Reinterpreting, ReadsOverlappingBytesBeforeWritingThem) {
  const std::vector<std::uint8_t> bytes = bytes_as<std::uint8_t>(values);
  const Tensor copied = wholes(size), added = wholes(size), fused = wholes(size);
  copied.copy_(as(uint8, copied).narrow(0, 0, size));
  added.add_(as(uint8, added).narrow(0, 0, size));
  fused.copy_(as(uint8, fused).narrow(0, 0, size) / 2);
  EXPECT_TRUE(holds(copied, [&](auto i) { return bytes[i]; }));
  EXPECT_TRUE(holds(added, [&](auto i) { return whole(i) + bytes[i]; }));
  EXPECT_TRUE(holds(fused, [&](auto i) { return bytes[i] / 2.0; }));
}

}  // namespace
}  // namespace plait::test
