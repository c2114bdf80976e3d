#include <gtest/gtest.h>

#include <algorithm>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

/// An operation on a tensor of shape `[2, n, 4]` that only moves elements.
struct Row {
  const char* name;
  Tensor (*run)(const Tensor& x, int64_t n);
  Shape (*shape)(int64_t n);
  /// Where the element at `i` comes from; null if the row-major order is kept.
  Shape (*source)(const Shape& i, int64_t n);
  std::optional<bool> is_view = true;
};

#define RUN(...) [](const Tensor& x, [[maybe_unused]] int64_t n) -> Tensor { return __VA_ARGS__; }
#define SHAPE(...) []([[maybe_unused]] int64_t n) { return Shape{__VA_ARGS__}; }
#define FROM(...) [](const Shape& i, [[maybe_unused]] int64_t n) { return Shape{__VA_ARGS__}; }

const Row kRows[] = {
    {"reshape", RUN(reshape(x, {4, -1, 2})), SHAPE(4, n, 2), nullptr, {}},
    {"flatten", RUN(flatten(x)), SHAPE(8 * n), nullptr, {}},
    {"flatten some", RUN(x.flatten(1, -1)), SHAPE(2, 4 * n), nullptr, {}},
    {"contiguous", RUN(contiguous(x)), SHAPE(2, n, 4), nullptr, {}},
    {"view", RUN(x.view(2, n, 2, 1, 2)), SHAPE(2, n, 2, 1, 2), nullptr},
    {"view_as", RUN(view_as(x, empty({1, 2, n, 4}))), SHAPE(1, 2, n, 4), nullptr},
    {"unflatten", RUN(unflatten(x, -1, {-1, 2})), SHAPE(2, n, 2, 2), nullptr},
    {"unsqueeze", RUN(unsqueeze(x, -2)), SHAPE(2, n, 1, 4), nullptr},
    {"squeeze", RUN(squeeze(x.unsqueeze(0).unsqueeze(4), {0, 1, -1})), SHAPE(2, n, 4), nullptr},
    {"transpose", RUN(transpose(x, 0, -2)), SHAPE(n, 2, 4), FROM(i[1], i[0], i[2])},
    {"t", RUN(t(x[1])), SHAPE(4, n), FROM(1, i[1], i[0])},
    {"T", RUN(x.T()), SHAPE(4, n, 2), FROM(i[2], i[1], i[0])},
    {"mT", RUN(x.mT()), SHAPE(2, 4, n), FROM(i[0], i[2], i[1])},
    {"permute", RUN(x.permute(-1, 0, 1)), SHAPE(4, 2, n), FROM(i[1], i[2], i[0])},
    {"movedim", RUN(movedim(x, 0, -1)), SHAPE(n, 4, 2), FROM(i[2], i[0], i[1])},
    {"movedim two", RUN(movedim(x, {2, 0}, {0, 1})), SHAPE(4, 2, n), FROM(i[1], i[2], i[0])},
    {"expand", RUN(expand(x.narrow(0, 1, 1), {2, 2, -1, 4})), SHAPE(2, 2, n, 4), FROM(1, i[2], i[3])},
    {"expand_as", RUN(expand_as(x[0], x)), SHAPE(2, n, 4), FROM(0, i[1], i[2])},
    {"broadcast_to", RUN(broadcast_to(x.narrow(2, 3, 1), {2, n, 3})), SHAPE(2, n, 3), FROM(i[0], i[1], 3)},
    {"narrow", RUN(narrow(x, -1, -3, 2)), SHAPE(2, n, 2), FROM(i[0], i[1], i[2] + 1)},
    {"select", RUN(select(x, 2, -2)), SHAPE(2, n), FROM(i[0], i[1], 2)},
    {"diagonal above", RUN(diagonal(x, 1, 0, 2)), SHAPE(n, 2), FROM(i[1], i[0], i[1] + 1)},
    {"diagonal below", RUN(diagonal(x, -3, 2, 1)), SHAPE(2, std::min<int64_t>(n, 1)), FROM(i[0], i[1], i[1] + 3)},
    {"diagonal outside", RUN(diagonal(x, 9, 0, 2)), SHAPE(n, 0), nullptr},
    {"unfold overlapping", RUN(unfold(x, 2, 3, 1)), SHAPE(2, n, 2, 3), FROM(i[0], i[1], i[2] + i[3])},
    {"unfold apart", RUN(unfold(x, -1, 1, 3)), SHAPE(2, n, 2, 1), FROM(i[0], i[1], 3 * i[2])},
    {"unfold first", RUN(unfold(x, 0, 2, 5)), SHAPE(1, n, 4, 2), FROM(i[3], i[1], i[2])},
    {"split", RUN(split(x, 3, 2).at(1)), SHAPE(2, n, 1), FROM(i[0], i[1], 3)},
    {"split sizes", RUN(split(x, {1, 0, 3}, -1).at(2)), SHAPE(2, n, 3), FROM(i[0], i[1], i[2] + 1)},
    {"chunk", RUN(chunk(x, 3, 2).at(1)), SHAPE(2, n, 2), FROM(i[0], i[1], i[2] + 2)},
    {"unbind", RUN(unbind(x, -1).at(3)), SHAPE(2, n), FROM(i[0], i[1], 3)},
    {"iteration", RUN(*++x.begin()), SHAPE(n, 4), FROM(1, i[0], i[1])},
    {"clone", RUN(clone(x)), SHAPE(2, n, 4), nullptr, false},
    {"flip", RUN(flip(x, {1, -1})), SHAPE(2, n, 4), FROM(i[0], n - 1 - i[1], 3 - i[2]), false},
    {"roll", RUN(roll(x, {-1, 7}, {1, 2})), SHAPE(2, n, 4), FROM(i[0], (i[1] + 1) % n, (i[2] + 1) % 4), false},
    {"roll by nothing", RUN(roll(x, 4, 2)), SHAPE(2, n, 4), nullptr, false},
    {"roll flat", RUN(roll(x, -4)), SHAPE(2, n, 4), FROM((i[0] + (i[1] + 1) / n) % 2, (i[1] + 1) % n, i[2]), false},
    {"repeat", RUN(x.repeat(2, 1, 1, 2)), SHAPE(2, 2, n, 8), FROM(i[1], i[2], i[3] % 4), false},
    {"repeat once", RUN(x.repeat(1, 1, 1)), SHAPE(2, n, 4), nullptr, false},
    {"repeat never", RUN(repeat(x, {1, 1, 0})), SHAPE(2, n, 0), nullptr, false},
    {"tile", RUN(tile(x, {2, 1})), SHAPE(2, 2 * n, 4), FROM(i[0], i[1] % n, i[2]), false},
    {"repeat_interleave", RUN(repeat_interleave(x, 2, 1)), SHAPE(2, 2 * n, 4), FROM(i[0], i[1] / 2, i[2]), false},
    {"repeat_interleave flat", RUN(repeat_interleave(x, 1)), SHAPE(8 * n), nullptr, false},
    {"repeat_interleave each", RUN(repeat_interleave(x, tensor({0, 2, 0, 1}), -1)), SHAPE(2, n, 3),
     FROM(i[0], i[1], i[2] < 2 ? 1 : 3), false},
};

TEST(Views, PickTheRightElements) {
  for (const Row& row : kRows) {
    const auto run_at = [&](int64_t n) {
      const auto reference = [&](Ref x) {
        if (row.source != nullptr) return remap(x[0], row.shape(n), [&](const Shape& i) { return row.source(i, n); });
        Values same = reshaped(x[0], row.shape(n));
        same.data.resize(count(same.shape));
        return same;
      };
      check({.name = row.name,
             .arguments = {{{2, n, 4}, {-99, 99}}},
             .run = [&](In x) { return row.run(x[0], n); },
             .reference = reference,
             .is_view = row.is_view});
    };
    for (const int64_t n : {0, 1, 3, 1031}) run_at(n);
    if (row.is_view != true) run_at(37'501);
  }
}

TEST(Views, TakeZeroDimensionalTensors) {
  const auto check_scalar = [](const char* name, Tensor (*run)(const Tensor&, int64_t), const Shape& shape) {
    check({.name = name,
           .arguments = {{{}}},
           .run = [&](In x) { return run(x[0], 0); },
           .reference = [&](Ref x) { return remap(x[0], shape, [](const Shape&) { return Shape{}; }); },
           .is_view = {}});
  };
  check_scalar("reshape", RUN(x.reshape({-1, 1}).reshape(Shape{})), {});
  check_scalar("flatten", RUN(x.flatten()), {1});
  check_scalar("squeeze", RUN(x.squeeze().squeeze(0).unsqueeze(-1)), {1});
  check_scalar("transpose", RUN(x.t().T().transpose().transpose(0, -1).permute(Dims{}).movedim(0, 0)), {});
  check_scalar("expand", RUN(x.expand({2, 3})), {2, 3});
  check_scalar("repeat", RUN(x.repeat({2})), {2});
  check_scalar("tile", RUN(x.tile(Shape{})), {});
  check_scalar("repeat_interleave", RUN(x.repeat_interleave(3)), {3});
  check_scalar("roll", RUN(x.roll(1).flip(0)), {});
  check_scalar("unfold", RUN(x.unfold(0, 1, 1)), {1});
}

TEST(Views, DescribeTheirLayout) {
  const Tensor x = arange(24).view({2, 3, 4});
  const Tensor y = x(1, slice({}, {}, -1), slice(1, {}, 2));
  expect(y.shape() == Shape{3, 2} && y.strides() == Shape{-4, 2} && y.offset() == 21);
  expect(y.size(-1) == 2 && y.stride(0) == -4 && y.size() == 6 && y.dim() == 2 && y.rank() == 2);
  expect(!y.is_contiguous() && x[1].is_contiguous() && x.contiguous().is_same(x));
  expect(y.storage() == x.storage() && y.storage().size() == 24 && y.storage().nbytes() == 192);
  expect(x.reshape({6, 4}).storage() == x.storage() && x.mT().reshape({2, 12}).storage() != x.storage());
  expect(x.detach().storage() == x.storage() && x.data().storage() == x.storage());
  expect(ones({1, 2, 1}).squeeze().shape() == Shape{2});
}

TEST(Views, SplitIntoTheRightNumberOfPieces) {
  const auto sizes = [](const Tensors& pieces) {
    Shape result;
    for (const Tensor& piece : pieces) result.push_back(piece.size(0));
    return result;
  };
  expect(sizes(split(ones({7}), 3)) == Shape{3, 3, 1});
  expect(sizes(split(ones({7}), INT64_MAX)) == Shape{7});
  expect(sizes(split(ones({7}), {7})) == Shape{7});
  expect(sizes(split(ones({0}), 2)) == Shape{0});
  expect(sizes(chunk(ones({6}), 4)) == Shape{2, 2, 2});
  expect(sizes(chunk(ones({2}), INT64_MAX)) == Shape{1, 1});
  expect(sizes(chunk(ones({0}), 3)) == Shape{0, 0, 0});
  expect(unbind(ones({0, 2})).empty());
}

TEST(Views, AsStridedReadsTheStorage) {
  const Tensor x = arange(8);
  expect_values(as_strided(x, {2, 3}, {1, 2}, 1), {int64, {2, 3}, {1, 3, 5, 2, 4, 6}});
  expect_elements(x[slice(5)].as_strided({3}, {-2}), {5, 3, 1});
  const Values values{float64, {6}, {1, 2, 3, 4, 5, 6}};
  EXPECT_EQ(gradient_difference([](In in) { return in[0].as_strided({3, 2}, {1, 1}, 1).square(); }, {values}), "");
  EXPECT_EQ(gradient_difference([](In in) { return in[0][slice(2)].as_strided({2, 2}, {0, 3}); }, {values}), "");
  EXPECT_ERROR(StorageError, as_strided(x, {3}, {4}), "as_strided");
  EXPECT_ERROR(StorageError, as_strided(x, {2}, {-1}), "as_strided");
  EXPECT_ERROR(StorageError, as_strided(x, {5}, {int64_t{1} << 62}), "as_strided");
  EXPECT_ERROR(StorageError, Tensor(x.storage(), {2, 4}, {4, 1}, 1), "8");
  EXPECT_ERROR(StorageError, Tensor(x.storage(), {1}, {1}, -1));
}

TEST(Views, AreReadFromTheirOwnOffset) {
  const Tensor block = arange(30.)[slice(6)].view({2, 3, 4})(all, slice(1), slice(2));
  expect_elements(block.reshape({-1}), {12, 13, 16, 17, 24, 25, 28, 29});
  expect(block.get<int>({1, 0, 1}) == 25 && block(1, 1, 0).item<int>() == 28);
  expect_elements(block[1].matmul(block[0].t()), {613, 809, 713, 941});
  expect_elements(cat({block[1], block[0]}, 1), {24, 25, 12, 13, 28, 29, 16, 17});
}

TEST(Views, RefuseBadArguments) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(ShapeError, x.reshape({4, 2}), "reshape", "[2, 3]", "[4, 2]");
  EXPECT_ERROR(ShapeError, x.reshape({-1, 4}), "reshape");
  EXPECT_ERROR(ShapeError, x.reshape({-1, -1}), "reshape");
  EXPECT_ERROR(ShapeError, x.reshape({-2, -3}), "reshape");
  EXPECT_ERROR(ShapeError, ones({0}).reshape({0, -1}), "reshape");
  EXPECT_ERROR(ShapeError, ones({0}).reshape({int64_t{1} << 32, int64_t{1} << 32}), "reshape");
  EXPECT_ERROR(ShapeError, x.t().view({6}), "view", "reshape");
  EXPECT_ERROR(ShapeError, x.unflatten(1, {2, 2}), "unflatten");
  EXPECT_ERROR(DimensionError, x.flatten(1, 0), "flatten");
  EXPECT_ERROR(DimensionError, x.unsqueeze(3), "unsqueeze", "3");
  EXPECT_ERROR(DimensionError, x.squeeze(2), "squeeze", "2");
  EXPECT_ERROR(DimensionError, x.transpose(0, 2), "transpose", "2");
  EXPECT_ERROR(DimensionError, ones({1, 1, 1}).transpose(), "transpose");
  EXPECT_ERROR(DimensionError, ones({2}).mT(), "mT");
  EXPECT_ERROR(DimensionError, x.permute({0, 0}), "permute");
  EXPECT_ERROR(DimensionError, x.permute({0}), "permute");
  EXPECT_ERROR(DimensionError, x.movedim({0, 1}, {1, 1}), "movedim");
  EXPECT_ERROR(DimensionError, x.diagonal(0, 1, -1), "diagonal");
  EXPECT_ERROR(DimensionError, x.size(2), "size", "2");
  EXPECT_ERROR(DimensionError, x(0, 0).size(0), "size");
  EXPECT_ERROR(DimensionError, x(0, 0).select(0, 0), "select");
  EXPECT_ERROR(DimensionError, x(0, 0).unbind(), "unbind");
  EXPECT_ERROR(ShapeError, x.expand({4, 3}), "expand", "[2, 3]", "[4, 3]");
  EXPECT_ERROR(ShapeError, x.expand({-1, 2, 3}), "expand");
  EXPECT_ERROR(IndexError, x.select(1, 3), "select", "3");
  EXPECT_ERROR(IndexError, x.narrow(1, 2, 2), "narrow", "2");
  EXPECT_ERROR(IndexError, x.narrow(1, 1, INT64_MAX), "narrow");
  EXPECT_ERROR(ValueError, x.unfold(1, 2, 0), "unfold", "0");
  EXPECT_ERROR(ValueError, x.split(0), "split", "0");
  EXPECT_ERROR(ShapeError, x.split({1, 1}, 1), "split", "[1, 1]", "3");
  EXPECT_ERROR(ShapeError, x.split({4, -1}, 1), "split");
  EXPECT_ERROR(ValueError, x.chunk(0), "chunk", "0");
  EXPECT_ERROR(DimensionError, x.repeat({2}), "repeat");
  EXPECT_ERROR(ShapeError, x.repeat({INT64_MAX, 1}), "repeat");
  EXPECT_ERROR(ValueError, x.repeat_interleave(-1), "repeat_interleave", "-1");
  EXPECT_ERROR(ValueError, x.repeat_interleave(tensor({2, -1}), 0), "repeat_interleave");
  EXPECT_ERROR(ShapeError, x.repeat_interleave(tensor({1, 2}), 1), "repeat_interleave");
  EXPECT_ERROR(TypeError, x.repeat_interleave(1.5), "repeat_interleave");
  EXPECT_ERROR(ValueError, x.roll({1, 1}, 0), "roll");
  EXPECT_ERROR(DimensionError, x.flip({0, 0}), "flip");
}

}  // namespace
}  // namespace plait::test
