#include <limits>
#include <map>
#include <vector>

#include <gtest/gtest.h>

#include <plait/errors.hpp>

#include "backends/cpu/samples.hpp"

namespace plait::cpu::test {
namespace {

struct IndexCase {
  Shape strides;
  int64_t extent, stride;
};

struct SelectionCase {
  const char* name;
  Shape shape, table_strides;
  std::vector<IndexCase> lookups;
};

std::vector<SelectionCase> small_cases() {
  return {{"one element", {}, {}, {{{}, 5, 1}}},
          {"flat", {600}, {0}, {{{1}, 50, 1}}},
          {"rows", {300, 19}, {0, 1}, {{{1, 0}, 40, 19}}},
          {"short rows", {300, 2}, {0, 1}, {{{1, 0}, 40, 2}}},
          {"rows of four", {30, 4}, {0, 1}, {{{1, 0}, 40, 5}}},
          {"two long lookups", {2, 300}, {0, 0}, {{{0, 1}, 9, -7}, {{1, 2}, 7, 1}}},
          {"rows of a transposed table", {30, 19}, {0, 40}, {{{1, 0}, 40, 1}}},
          {"one row", {33}, {1}, {{{0}, 4, 33}}},
          {"columns", {9, 70}, {30, 0}, {{{0, 1}, 30, 1}}},
          {"a middle dimension", {3, 7, 2, 5}, {100, 0, 5, 1}, {{{0, 1, 0, 0}, 10, 10}}},
          {"along the last", {200, 3}, {8, 0}, {{{3, 1}, 8, 1}}},
          {"along the first, transposed indices", {7, 11}, {0, 1}, {{{1, 7}, 5, 11}}},
          {"reversed", {7, 11}, {0, -1}, {{{-1, 0}, 5, -11}}},
          {"three lookups", {4, 6, 3}, {0, 0, 1}, {{{1, 0, 0}, 3, 60}, {{0, 1, 0}, 4, 15}, {{6, 1, 0}, 5, 3}}}};
}

std::vector<SelectionCase> threaded_cases() {
  return {{"flat", {40'000}, {0}, {{{1}, 500, 1}}},
          {"rows", {300, 401}, {0, 1}, {{{1, 0}, 40, 401}}},
          {"long rows", {15, 7001}, {0, 1}, {{{1, 0}, 4, 7001}}},
          {"along the last", {301, 100}, {64, 0}, {{{100, 1}, 64, 1}}},
          {"along the first", {5, 7001}, {0, 1}, {{{7001, 1}, 3, 7001}}},
          {"windows that overlap", {7001, 5}, {1, 0}, {{{5, 1}, 9000, 1}}}};
}

/// Storage for a layout, and the offset that keeps it inside.
struct Stored {
  int64_t offset;
  Elements elements;
};

Stored store(DType dtype, const Layout& layout, std::mt19937_64& engine) {
  const auto [first, last] = layout.reach();
  return {1 - first, Elements::random(dtype, last - first + 2, engine)};
}

Layout table_layout(const SelectionCase& c) {
  Layout layout{c.shape, c.table_strides, 0};
  for (const IndexCase& lookup : c.lookups) {
    layout.shape.push_back(lookup.extent);
    layout.strides.push_back(lookup.stride);
  }
  return layout;
}

struct Sample {
  Sample(const SelectionCase& c, DType dtype, const Shape& value_strides)
      : table(store(dtype, table_layout(c), engine)), values(store(dtype, {c.shape, value_strides, 0}, engine)) {
    selection = {"take",
                 c.shape,
                 table.elements.access(table.offset, c.table_strides),
                 values.elements.access(values.offset, value_strides),
                 {},
                 true};
    indices.reserve(c.lookups.size());
    for (const auto& [strides, extent, stride] : c.lookups) {
      auto& [offset, elements] = indices.emplace_back(store(int64, {c.shape, strides, 0}, engine));
      for (int64_t i = 0; i < elements.size(); ++i)
        elements.set(i, static_cast<int64_t>(engine() % (2 * extent)) - extent);
      selection.lookups.push_back({elements.access(offset, strides), extent, stride});
    }
  }

  int64_t value_position(int64_t i) const { return position_of(i, selection.shape, selection.values); }
  int64_t table_position(int64_t i) const {
    int64_t position = position_of(i, selection.shape, selection.table);
    for (const Lookup& lookup : selection.lookups) {
      const int64_t index =
          static_cast<int64_t*>(lookup.indices.memory)[position_of(i, selection.shape, lookup.indices)];
      position += (index + lookup.extent) % lookup.extent * lookup.stride;
    }
    return position;
  }

  std::mt19937_64 engine{5};
  Stored table, values;
  std::vector<Stored> indices;
  Selection selection{};
};

void check_gather(const SelectionCase& c, DType dtype) {
  Sample sample(c, dtype, dense_strides(c.shape));
  Elements expected = sample.values.elements;
  for (int64_t i = 0; i < numel(c.shape); ++i)
    expected.copy(sample.value_position(i), sample.table.elements, sample.table_position(i));
  backend().gather(sample.selection);
  EXPECT_TRUE(sample.values.elements == expected) << c.name << ", " << dtype;
}

void check_scatter(const SelectionCase& c, DType dtype, Combine combine, int64_t value_step) {
  Shape strides = dense_strides(c.shape);
  for (int64_t& stride : strides) stride *= value_step;
  Sample sample(c, dtype, strides);
  Elements expected = sample.table.elements;
  const Elements& values = sample.values.elements;
  std::map<int64_t, float> wide_sums;
  for (int64_t i = 0; i < numel(c.shape); ++i) {
    const int64_t to = sample.table_position(i), from = sample.value_position(i);
    if (combine == Combine::replace) {
      expected.copy(to, values, from);
    } else if (is_half(dtype)) {
      float& sum = wide_sums.try_emplace(to, expected.real(to)).first->second;
      sum += static_cast<float>(values.real(from));
      expected.set(to, double{sum});
    } else if (is_floating_point(dtype)) {
      expected.set(to, expected.real(to) + values.real(from));
    } else {
      expected.set(to, expected.word(to) + values.word(from));
    }
  }
  backend().scatter(sample.selection, combine);
  EXPECT_TRUE(sample.table.elements == expected) << c.name << ", " << dtype << ", step " << value_step;
}

TEST(Gather, MatchesAPlainLoop) {
  for (const SelectionCase& c : small_cases())
    for (const DType dtype : all_dtypes()) check_gather(c, dtype);
}

TEST(Scatter, MatchesAPlainLoop) {
  for (const SelectionCase& c : small_cases())
    for (const DType dtype : all_dtypes())
      for (const Combine combine : {Combine::replace, Combine::add})
        for (const int64_t value_step : {1, 0, -2}) check_scatter(c, dtype, combine, value_step);
}

TEST(Selection, ThreadsKeepTheOrderOfRepeatedIndices) {
  for (const int threads : {1, 3}) {
    const Threads scope(threads);
    for (const SelectionCase& c : threaded_cases()) {
      check_gather(c, float32);
      for (const Combine combine : {Combine::replace, Combine::add}) check_scatter(c, float32, combine, 1);
    }
  }
}

TEST(Selection, ABadIndexThrowsBeforeAnythingIsWritten) {
  using Limits = std::numeric_limits<int64_t>;
  const Threads scope(3);
  std::vector<SelectionCase> cases = small_cases();
  cases.push_back(threaded_cases().front());
  for (const SelectionCase& c : cases) {
    const int64_t extent = c.lookups.back().extent;
    for (const int64_t bad : {extent, -extent - 1, Limits::max(), Limits::min()}) {
      Sample sample(c, float32, dense_strides(c.shape));
      const Access& last = sample.selection.lookups.back().indices;
      sample.indices.back().elements.set(position_of(numel(c.shape) - 1, c.shape, last), bad);
      const Elements table = sample.table.elements, values = sample.values.elements;
      Selection copy = sample.selection;
      EXPECT_THROW(backend().gather(copy), IndexError) << c.name;
      EXPECT_THROW(backend().scatter(sample.selection, Combine::add), IndexError) << c.name;
      EXPECT_TRUE(sample.table.elements == table && sample.values.elements == values) << c.name;
    }
  }
}

TEST(Selection, ANegativeIndexIsBadUnlessItWraps) {
  Sample sample({"", {1}, {0}, {{{1}, 5, 1}}}, float32, {1});
  sample.indices[0].elements.set(sample.indices[0].offset, -1);
  sample.selection.wraps = false;
  try {
    backend().gather(sample.selection);
    FAIL() << "nothing was thrown";
  } catch (const IndexError& error) {
    EXPECT_STREQ(error.what(), "take: index -1 is out of range for a dimension of size 5");
  }
}

}  // namespace
}  // namespace plait::cpu::test
