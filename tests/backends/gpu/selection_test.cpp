#include <plait/errors.hpp>

#include "backends/gpu/device_test.hpp"

namespace plait::gpu::test {
namespace {

Elements indices(std::initializer_list<int64_t> values) {
  Elements elements(int64, static_cast<int64_t>(values.size()));
  std::copy(values.begin(), values.end(), static_cast<int64_t*>(elements.at()));
  return elements;
}

// The last dimensions of the table are those that are looked up. The others may or may not move with the selection.
TEST_P(DeviceTest, SelectionsAgreeInEveryLayout) {
  for (const auto& [dtype, lookups] : {std::pair{float32, 1}, {uint8, 2}, {int64, 1}, {int16, 1}}) {
    for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
      Shape shape;
      for (int64_t d = pick(0, 3); d > 0; --d) shape.push_back(pick(0, 1) == 0 ? pick(1, 4) : pick(1, 40));
      SCOPED_TRACE(testing::Message() << dtype << shape << ", trial " << trial);
      Shape table_shape = shape;
      for (int64_t& size : table_shape) size = pick(0, 1) == 0 ? size : 1;
      for (int i = 0; i < lookups; ++i) table_shape.push_back(pick(1, 9));
      Selection selection{"test", shape,          scrambled(dtype, table_shape, false), blank(dtype, shape),
                          {},     pick(0, 1) == 0};
      for (std::size_t d = shape.size(); d < table_shape.size(); ++d) {
        const int64_t extent = table_shape[d];
        Access chosen = scrambled(int64, shape, true, selection.wraps ? -extent : 0, extent - 1);
        for (std::size_t e = 0; e < shape.size() && trial % 2 == 0; ++e)
          if (table_shape[e] > 1) chosen.strides[e] = 0;
        selection.lookups.push_back({chosen, extent, selection.table.strides[d]});
      }
      selection.table.strides.resize(shape.size());
      for (std::size_t d = 0; d < shape.size(); ++d)
        if (table_shape[d] == 1) selection.table.strides[d] = 0;
      gather_on_both(selection);
      selection.values = scrambled(dtype, shape, true, 1, 100);
      scatter_on_both(selection, trial % 3 == 0 ? Combine::replace : Combine::add);
      expect_all_same();
    }
  }
}

TEST_P(DeviceTest, ScatterAddsRowsOfEveryDType) {
  for (const DType dtype : all_dtypes()) {
    const Shape shape = {200, 11};
    const Access rows{keep(whole(int64, 200, 0, 2)).memory, int64, 0, {1, 0}};
    const Access table{keep(whole(dtype, 4 * 11, 0, 1)).memory, dtype, 0, {0, 1}};
    scatter_on_both({"test", shape, table, keep(whole(dtype, numel(shape), 0, 1), shape), {{rows, 4, 11}}, false},
                    Combine::add);
    expect_all_same();
  }
}

TEST_P(DeviceTest, ScatterHandlesLongRunsAndCompilesNothingMoreForThem) {
  for (const Combine combine : {Combine::add, Combine::replace}) {
    int64_t built = 0;
    for (const int64_t count : {1, 64, 65, 4097, 300001}) {
      for (const int64_t extent : {1, 5, 3000}) {
        const Shape shape = {count};
        const Access table{keep(whole(float32, extent, 0, 9)).memory, float32, 0, {0}};
        const Lookup lookup{keep(whole(int64, count, 0, extent - 1), shape), extent, 1};
        scatter_on_both({"test", shape, table, keep(whole(float32, count, 0, 50), shape), {lookup}, false}, combine);
        expect_all_same();
        if (built == 0) built = device().kernels_built();
      }
    }
    EXPECT_EQ(device().kernels_built(), built);
  }
}

TEST_P(DeviceTest, ScatterKeepsRowsApartHoweverLong) {
  for (const Combine combine : {Combine::add, Combine::replace}) {
    for (const int64_t length : {1, 63, 130, 5000}) {
      const Shape shape = {length, 7};
      const Access table{keep(whole(float32, 7 * 2, 0, 9)).memory, float32, 0, {0, 2}};
      const Lookup lookup{keep(whole(int64, numel(shape), 0, 1), shape), 2, 1};
      scatter_on_both({"test", shape, table, keep(whole(float32, numel(shape), 0, 50), shape), {lookup}, false},
                      combine);
      expect_all_same();
    }
  }
}

TEST_P(DeviceTest, ScatterHandlesWindowsThatOverlap) {
  for (const Combine combine : {Combine::add, Combine::replace}) {
    const Shape shape = {50, 8};
    const Access starts{keep(whole(int64, 50, 0, 19)).memory, int64, 0, {1, 0}};
    const Access table{keep(whole(float32, 27, 0, 9)).memory, float32, 0, {0, 1}};
    scatter_on_both({"test", shape, table, keep(whole(float32, 400, 0, 99), shape), {{starts, 20, 1}}, false}, combine);
    expect_all_same();
  }
}

// Only the start of the table is ever chosen, so the rest of it need not exist.
TEST_P(DeviceTest, SelectsWithSixtyFourBitIndices) {
  const Shape shape = {300, 5};
  const Access rows{keep(whole(int64, 300, 0, 6)).memory, int64, 0, {1, 0}};
  const Access table{keep(whole(float32, 35, 0, 99)).memory, float32, 0, {0, 1}};
  const Selection selection{"test", shape, table, blank(float32, shape), {{rows, int64_t{1} << 40, 5}}, false};
  gather_on_both(selection);
  scatter_on_both(selection, Combine::add);
  expect_all_same();
}

TEST_P(DeviceTest, ABadIndexTouchesNothingOutsideItsTable) {
  const Shape shape = {3};
  for (const auto& [bad, wraps] :
       {std::pair<int64_t, bool>{4, true}, {-5, true}, {-1, false}, {int64_t{1} << 32, false}}) {
    const Access table{keep(whole(float32, 12, 1, 9)).memory, float32, 4, {0}};
    const Access values = keep(whole(float32, 3, 10, 19), shape);
    Selection work =
        for_device({"index_put", shape, table, values, {{keep(indices({0, bad, 2}), shape), 4, 1}}, wraps});
    Selection copy = work;
    device().scatter(copy, wraps ? Combine::add : Combine::replace);
    try {
      device().synchronize();
      ADD_FAILURE() << "no IndexError";
    } catch (const IndexError& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("index_put: index " + std::to_string(bad))) << error.what();
    }
    device().synchronize();
    EXPECT_THROW(fetch(table.memory), IndexError);

    // The table is the middle third of its memory.
    const auto* before = static_cast<const float*>(table.memory);
    device().upload(work.table.memory, 4 * sizeof(float), before + 4, 4 * sizeof(float));
    expect_same(table.memory);

    device().gather(work);
    EXPECT_THROW(fetch(values.memory), IndexError);
    expect_same(table.memory);
  }
}

}  // namespace
}  // namespace plait::gpu::test
