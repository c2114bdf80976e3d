#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using Key = std::vector<Index>;

/// A key into a tensor of shape `[2, n, 4]`, where `n` is at least 3.
struct Row {
  const char* name;
  Key (*key)();
  Shape (*shape)(int64_t n);
  /// Where the element at `i` comes from.
  Shape (*source)(const Shape& i, int64_t n);
  bool is_view = false;
};

#define KEY(...) #__VA_ARGS__, [] { return Key{__VA_ARGS__}; }
#define SHAPE(...) []([[maybe_unused]] int64_t n) { return Shape{__VA_ARGS__}; }
#define FROM(...) []([[maybe_unused]] const Shape& i, [[maybe_unused]] int64_t n) { return Shape{__VA_ARGS__}; }

Tensor odd_columns() { return tensor({false, true, false, true}); }
Tensor none() { return zeros({0}, {.dtype = int64}); }

const Row kRows[] = {
    {KEY(), SHAPE(2, n, 4), FROM(i[0], i[1], i[2]), true},
    {KEY(-1), SHAPE(n, 4), FROM(1, i[0], i[1]), true},
    {KEY(1, -2, 3), SHAPE(), FROM(1, n - 2, 3), true},
    {KEY(all, slice(1), slice(0, 3, 2)), SHAPE(2, n - 1, 2), FROM(i[0], i[1] + 1, 2 * i[2]), true},
    {KEY(ellipsis, slice({}, {}, -3)), SHAPE(2, n, 2), FROM(i[0], i[1], 3 - 3 * i[2]), true},
    {KEY(0, slice(-2, {}, -1)), SHAPE(n - 1, 4), FROM(0, n - 2 - i[0], i[1]), true},
    {KEY(newaxis, 1, ellipsis, newaxis, 2), SHAPE(1, n, 1), FROM(1, i[1], 2), true},
    {KEY(slice(5, 9)), SHAPE(0, n, 4), FROM(), true},
    // Index tensors that stand together keep their place; apart, they go first.
    {KEY(tensor({1, 0, -1})), SHAPE(3, n, 4), FROM(i[0] == 1 ? 0 : 1, i[1], i[2])},
    {KEY(all, all, tensor({{3, 2}, {1, 0}})), SHAPE(2, n, 2, 2), FROM(i[0], i[1], 3 - 2 * i[2] - i[3])},
    {KEY(all, tensor({{0}, {2}}), tensor({1, 2, 3})), SHAPE(2, 2, 3), FROM(i[0], 2 * i[1], i[2] + 1)},
    {KEY(tensor({1, 0}), all, tensor({0, 3})), SHAPE(2, n), FROM(1 - i[0], i[1], 3 * i[0])},
    {KEY(tensor({0, 1, 1}), all, 3), SHAPE(3, n), FROM(i[0] > 0, i[1], 3)},
    {KEY(tensor(1), all, tensor(-1)), SHAPE(n), FROM(1, i[0], 3), true},
    {KEY(all, 1, tensor({0, 1, 2})), SHAPE(2, 3), FROM(i[0], 1, i[1])},
    {KEY(all, tensor({0, 1, 2}), newaxis, tensor({0})), SHAPE(3, 2, 1), FROM(i[1], i[0], 0)},
    {KEY(newaxis, tensor({1}), slice({}, {}, -1)), SHAPE(1, 1, n, 4), FROM(1, n - 1 - i[2], i[3])},
    {KEY(slice(-50, 50), slice(1, INT64_MAX), tensor({-1})), SHAPE(2, n - 1, 1), FROM(i[0], i[1] + 1, 3)},
    {KEY(slice(2, 0), all, tensor({1})), SHAPE(0, n, 1), FROM()},
    {KEY(all, none()), SHAPE(2, 0, 4), FROM()},
    {KEY(ellipsis, odd_columns()), SHAPE(2, n, 2), FROM(i[0], i[1], 2 * i[2] + 1)},
    {KEY(tensor({1, 0}), all, odd_columns()), SHAPE(2, n), FROM(1 - i[0], i[1], 2 * i[0] + 1)},
    {KEY(tensor(true)), SHAPE(1, 2, n, 4), FROM(i[1], i[2], i[3])},
    {KEY(all, tensor(false)), SHAPE(2, 0, n, 4), FROM()},
};

constexpr int64_t kSizes[] = {3, 2063};

TEST(Indexing, ReadsAsNumPyDoes) {
  for (const Row& row : kRows)
    for (const int64_t n : kSizes)
      check({.name = std::string("index ") + row.name,
             .arguments = {{{2, n, 4}, {-99, 99}}},
             .run = [&](In x) -> Tensor { return x[0].index(row.key()); },
             .reference =
                 [&](Ref x) { return remap(x[0], row.shape(n), [&](const Shape& i) { return row.source(i, n); }); },
             .is_view = row.is_view});
}

void check_write(const Row& row, int64_t n, const Shape& source_shape, bool adds) {
  const auto write = [&](In x) {
    if (adds) {
      x[0].index(row.key()) += x[1];
    } else {
      x[0].index(row.key()) = x[1];
    }
    return x[0];
  };
  // Where the key repeats a place the last write wins, and `+=` adds to the old value only once.
  const auto reference = [&](Ref x) {
    Values result = x[0];
    for_each_place(row.shape(n), [&](const Shape& i) {
      const int64_t position = result.position(row.source(i, n));
      result.data[position] = x[1].at(i) + (adds ? x[0].data[position] : 0);
    });
    return result;
  };
  check({std::string(adds ? "add at " : "write at ") + row.name,
         {{{2, n, 4}}, {source_shape}},
         [&](In x) {
           return write({x[0].clone(), x[1]});
         },
         reference,
         write});
}

TEST(Indexing, WritesAsNumPyDoes) {
  for (const Row& row : kRows) {
    for (const int64_t n : kSizes) check_write(row, n, row.shape(n), false);
    check_write(row, 3, {}, false);
    check_write(row, 3, row.shape(3), true);
  }
}

TEST(Indexing, AMaskPicksInRowMajorOrder) {
  const auto reference = [](Ref x) {
    const int64_t row = x[0].rank() > x[1].rank() ? x[0].shape.back() : 1;
    Values picked{x[0].dtype, {0}};
    if (x[0].rank() > x[1].rank()) picked.shape.push_back(row);
    for (std::size_t i = 0; i < x[1].data.size(); ++i) {
      if (x[1].data[i] == 0) continue;
      picked.data.insert(picked.data.end(), x[0].data.begin() + i * row, x[0].data.begin() + (i + 1) * row);
      ++picked.shape[0];
    }
    return picked;
  };
  const auto read = [](In x) -> Tensor { return x[0][x[1]]; };
  const auto write = [](In x) {
    x[0][x[1]] = x[2];
    return x[0];
  };
  for (const int64_t n : kLengths) {
    check({"mask", {{{2, n, 4}}, mask({2, n, 4})}, read, reference});
    check({"mask rows", {{{2, n, 4}}, mask({2, n})}, read, reference});
    check({"write at mask",
           {{{2, n, 4}}, mask({2, n, 4}), {{}}},
           [&](In x) {
             return write({x[0].clone(), x[1], x[2]});
           },
           [](Ref x) { return elementwise(x[0].dtype, x, [](const Reals& e) { return e[1] != 0 ? e[2] : e[0]; }); },
           write});
  }
  const Tensor x = arange(6).view({2, 3});
  x[x % 2 == 1] = tensor({10, 30, 50});
  x[tensor({true, false})] = tensor({7, 8, 9});
  expect_elements(x, {7, 8, 9, 30, 4, 50});
}

// Python's rule for a slice, written as the loop that it describes.
Reals sliced(int64_t size, std::optional<int64_t> start, std::optional<int64_t> stop, int64_t step) {
  const auto from_end = [&](int64_t bound) { return bound < 0 ? bound + size : bound; };
  Reals picked;
  int64_t i =
      step > 0 ? std::max<int64_t>(from_end(start.value_or(0)), 0) : std::min(from_end(start.value_or(-1)), size - 1);
  for (; i >= 0 && i < size && (!stop || (step > 0 ? i < from_end(*stop) : i > from_end(*stop))); i += step)
    picked.push_back(i);
  return picked;
}

TEST(Indexing, SliceBoundsAreClampedAsInPython) {
  const std::optional<int64_t> bounds[] = {{}, INT64_MIN, -6, -5, -2, -1, 0, 1, 4, 5, 6, INT64_MAX};
  for (const int64_t size : {0, 5}) {
    const Tensor x = arange(size, {.device = "cpu"});
    for (const auto start : bounds)
      for (const auto stop : bounds)
        for (const int64_t step : {-7, -2, -1, 1, 3})
          expect_elements(x[slice(start, stop, step)], sliced(size, start, stop, step));
  }
  const Tensor x = arange(6).view({3, 2});
  expect_elements(x[slice({}, {}, INT64_MAX)], {0, 1});
  expect_elements(x[slice({}, {}, INT64_MIN)], {4, 5});
}

TEST(Indexing, TakesZeroDimensionalTensors) {
  const Tensor x = tensor(5);
  expect_values(x(), {int64, {}, {5}});
  expect_values(x(newaxis, ellipsis), {int64, {1}, {5}});
  expect_values(x[x > 0], {int64, {1}, {5}});
  x[x < 0] = 1;
  x[x > 0] += 1;
  x[ellipsis] *= 2;
  expect_elements(x, {12});
  expect_values(arange(6).view({2, 3})[tensor(1)], {int64, {3}, {3, 4, 5}});
}

TEST(Indexing, AssignmentConvertsAndBroadcastsItsSource) {
  const Tensor x = zeros({2, 3}, {.dtype = int32});
  x[0] = tensor({{{1.9, -2.9, 3.}}});
  x(1, tensor({0, 2})) = tensor({{7.5, 8.5}});
  x(1, 1) = true;
  expect_values(x, {int32, {2, 3}, {1, -2, 3, 7, 1, 8}});
  x[0] = x[1];
  x[1][2] = x[0][1];
  expect_elements(x, {7, 1, 8, 7, 1, 1});
}

TEST(Indexing, AssigningToANameRebindsIt) {
  const Tensor x = arange(4);
  auto row = x[slice(2)];
  row = zeros({1});
  auto picked = x[x > 0];
  picked += 10;
  expect_elements(picked, {11, 12, 13});
  picked = x[x < 1];
  expect_elements(x, {0, 1, 2, 3});
}

TEST(Indexing, TheKeyMayOverlapTheTarget) {
  const Tensor x = tensor({1, 2, 0});
  x[x] = tensor({10, 20, 30});
  expect_elements(x, {30, 10, 20});
  const Tensor flags = tensor({true, false, false, true});
  flags[flags.roll(1)] = true;
  flags[flags[slice({}, {}, -1)]] = false;
  expect_elements(flags, {0, 1, 0, 0});
}

TEST(Indexing, AnIntegerTensorOfNoDimensionsGivesAView) {
  const Tensor confusion = zeros({2, 2});
  for (const Tensor& label : tensor({0, 1, 1})) confusion[label][label] += 1;
  confusion[tensor(0, {.dtype = uint64})].select(0, 1).fill_(5);
  expect_elements(confusion, {1, 5, 0, 2});
  EXPECT_ERROR(IndexError, confusion[tensor(UINT64_MAX, {.dtype = uint64})]);
}

TEST(Indexing, RefusesKeysThatNumPyAndPyTorchReadDifferently) {
  const Tensor x = zeros({2, 2, 2}), places = tensor({0, 1});
  EXPECT_ERROR(IndexError, x(1, all, places), "x[0][:, i]", "movedim(1, 0)");
  EXPECT_ERROR(IndexError, x(all, places, newaxis, 0), "ambiguous");
  EXPECT_ERROR(IndexError, x(all, places, ellipsis, places), "ambiguous");
  EXPECT_ERROR(IndexError, x(tensor(1), all, places > 0), "ambiguous");
  EXPECT_ERROR(IndexError, x[places.to(uint8)], "bool", "int64");
  EXPECT_ERROR(IndexError, x.index_put_({places.to(uint8)}, 1), "bool", "int64");
}

TEST(Indexing, RefusesBadKeys) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(IndexError, x[2], "2");
  EXPECT_ERROR(IndexError, x(0, -4), "-4", "3");
  EXPECT_ERROR(IndexError, x[SIZE_MAX]);
  EXPECT_ERROR(IndexError, x(all, tensor({0, 3})), "3");
  EXPECT_ERROR(IndexError, x(5, tensor({0})), "5");
  EXPECT_ERROR(IndexError, x(all, tensor({0, -4})) = 1, "-4");
  if (on_gpu()) x.zero_();  // that write has spoilt it
  EXPECT_ERROR(IndexError, x.get<float>({0, 3}), "3");
  EXPECT_ERROR(IndexError, x(ellipsis, ellipsis));
  EXPECT_ERROR(DimensionError, x(0, 0, 0), "3");
  EXPECT_ERROR(DimensionError, x.get<float>({0}));
  EXPECT_ERROR(IndexError, x[tensor({true, false, true})], "[3]");
  EXPECT_ERROR(IndexError, x(tensor({0, 1}), tensor({0, 1, 2})), "[2]", "[3]");
  EXPECT_ERROR(TypeError, x[tensor({0.})], "float32");
  EXPECT_ERROR(ValueError, x[slice(0, 1, 0)], "step");
  EXPECT_ERROR(ShapeError, x[0] = ones({2}), "[2]", "[3]");
  EXPECT_ERROR(ShapeError, x[x < 9] = ones({2}), "[2]", "[6]");
  if (!on_gpu()) expect_filled(x, float32, {2, 3}, 0);
}

}  // namespace
}  // namespace plait::test
