#include "backends/gpu/index_check.hpp"

#include <cstdlib>
#include <limits>

#include "core/fail.hpp"

namespace plait::gpu {
namespace {

constexpr const char* kFollow = R"(
#define VALUES 0
#define TABLE 1
FUNCTION bool follow(Size* position, i64 index, i64 extent, Size stride, u32 wraps, GLOBAL i64* record, u32 operation) {
  const i64 wrapped = wraps && index < 0 ? index + extent : index;
  if (wrapped >= 0 && wrapped < extent) {
    *position += (Size)wrapped * stride;
    return true;
  }
  if (compare_and_swap((GLOBAL u32*)record, 0u, operation) == 0) record[1] = index, record[2] = extent;
  return false;
}
#define FOLLOW(position, STEP) (true)";

}  // namespace

IndexCheck::IndexCheck(Launcher& launcher) : launcher_(launcher), record_(launcher.pool(), sizeof(Record)) { clear(); }

Axes IndexCheck::axes(const Selection& selection, std::size_t operands) {
  Axes axes;
  for (std::size_t d = 0; d < selection.shape.size(); ++d) {
    int64_t* stride = axes.emplace_back(selection.shape[d], operands).strides.data();
    *stride++ = selection.values.strides[d];
    *stride++ = selection.table.strides[d];
    for (const Lookup& lookup : selection.lookups) *stride++ = lookup.indices.strides[d];
  }
  return axes;
}

bool IndexCheck::is_wide(const Selection& selection, const Axes& axes) {
  int64_t span = 0;
  for (const Axis& axis : axes) span += std::abs(axis.strides[kTable]) * (axis.size - 1);
  for (const Lookup& lookup : selection.lookups)
    span += std::abs(lookup.stride) * std::max<int64_t>(lookup.extent - 1, 0);
  return span > std::numeric_limits<std::int32_t>::max() || !fits_31_bits(axes);
}

std::string IndexCheck::functions(std::size_t lookups) {
  std::string source = kFollow;
  for (std::size_t i = 0; i < lookups; ++i)
    source += fmt::format(
        " && \\\n  follow(&position, (i64)indices{0}[a.indices{0}_offset + (Offset)(at[{1}] + STEP({1}))], "
        "a.extent{0}, a.stride{0}, a.wraps, record, a.operation)",
        i, kLookups + i);
  return source + ")\n";
}

void IndexCheck::bind(Arguments& arguments, const Selection& selection) {
  const std::size_t place =
      std::find(operations_.begin(), operations_.end(), selection.operation) - operations_.begin();
  if (place == operations_.size()) operations_.emplace_back(selection.operation);
  unchecked_ = true;
  arguments.buffer("record", "i64", record_.get());
  arguments.number("operation", place + 1);
  arguments.number("wraps", selection.wraps);
  for (std::size_t i = 0; i < selection.lookups.size(); ++i) {
    const Lookup& lookup = selection.lookups[i];
    arguments.access({"indices", i}, lookup.indices);
    arguments.constant({"extent", i}, int64, {.i64 = lookup.extent});
    arguments.size({"stride", i}, lookup.stride);
  }
}

void IndexCheck::report() {
  if (!unchecked_) return;
  Record record;
  launcher_.driver().download(&record, record_.get(), 0, sizeof record);
  unchecked_ = false;
  if (record.operation == 0) return;
  clear();
  fail<IndexError>(
      "{}: index {} is out of range for a dimension of size {} (a GPU reports this at the next wait for it)",
      operations_[record.operation - 1], record.index, record.extent);
}

void IndexCheck::clear() {
  const Record none;
  launcher_.driver().upload(record_.get(), 0, &none, sizeof none);
}

}  // namespace plait::gpu
