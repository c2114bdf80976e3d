// The C++ spellings of the further views and indexed writes. tests/python checks their values more widely.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

using Numbers = std::vector<double>;

Numbers numbers_in(const Tensor& x) { return x.to_vector<double>(); }

TEST(Arrangement, BracesAreIndicesAndANumberIsSections) {
  const Tensor x = arange(6);
  EXPECT_EQ(x.tensor_split(3).size(), 3);
  EXPECT_EQ(numbers_in(x.tensor_split({2})[1]), (Numbers{2, 3, 4, 5}));
  EXPECT_EQ(numbers_in(hsplit(x, {5})[1]), Numbers{5});
  EXPECT_EQ(broadcast_shapes({{2, 1}, {3}}), (Shape{2, 3}));
  EXPECT_EQ(numbers_in(x.view(2, 3).rot90()), (Numbers{2, 5, 1, 4, 0, 3}));
}

TEST(Arrangement, AChangeOfLayoutShowsInEveryHandle) {
  const Tensor x = arange(6.0).view(2, 3);
  Tensor handle;
  handle = x;
  x.t_().unsqueeze_(0);
  EXPECT_EQ(handle.shape(), (Shape{1, 3, 2}));
  EXPECT_EQ(numbers_in(handle.resize_({4})), (Numbers{0, 1, 2, 3}));
}

TEST(Arrangement, FormatsAndOtherDTypes) {
  const Tensor x = ones({2, 3, 4, 5}).to(MemoryFormat::channels_last);
  EXPECT_EQ(x.strides(), (Shape{60, 1, 15, 3}));
  EXPECT_TRUE(x.contiguous(MemoryFormat::channels_last).is_same(x));
  const Tensor bits = x.view(int32);
  EXPECT_EQ(bits.get<int>({0, 0, 0, 0}), 0x3f800000);
  EXPECT_EQ(bits.storage(), x.storage());
  EXPECT_EQ(Tensor(bits.storage().view(uint8), {480}, {1}).dtype(), uint8);
}

TEST(Arrangement, AModulesCloneKeepsTensorsThatShareBytesTogether) {
  struct Packed : nn::Module {
    Tensor words = register_buffer("words", ones({2}, {int32}));
    Tensor bytes = register_buffer("bytes", words.view(uint8));
  };
  const Packed original;
  const Packed twin = nn::clone(original);
  twin.bytes.zero_();
  EXPECT_EQ(numbers_in(twin.words), (Numbers{0, 0}));
  EXPECT_EQ(numbers_in(original.words), (Numbers{1, 1}));
}

TEST(Arrangement, IndexedWrites) {
  const Tensor places = tensor({0, 0, 2}), values = tensor({1.0, 4.0, -3.0});
  const Tensor table = full({3}, 2.0);
  EXPECT_EQ(numbers_in(table.scatter_reduce(0, places, values, "amax")), (Numbers{4, 2, 2}));
  EXPECT_EQ(numbers_in(table.scatter_reduce(0, places, values, "amin", {.include_self = false})), (Numbers{1, 2, -3}));
  EXPECT_EQ(numbers_in(table.index_reduce(0, places, values, "prod")), (Numbers{8, 2, -6}));
  EXPECT_EQ(numbers_in(table.masked_scatter(places == 0, values)), (Numbers{1, 4, 2}));
  EXPECT_EQ(numbers_in(values.nonzero_static(4, 9)), (Numbers{0, 1, 2, 9}));
}

}  // namespace
}  // namespace plait::test
