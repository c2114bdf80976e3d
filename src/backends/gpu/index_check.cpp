#include "backends/gpu/index_check.hpp"

#include <atomic>
#include <cstdlib>
#include <limits>

#include <fmt/format.h>

namespace plait::gpu {
namespace {

constexpr const char* kFollow = R"(
#define VALUES 0
#define TABLE 1
FUNCTION bool follow(Size* position, i64 index, i64 extent, Size stride, u32 wraps, GLOBAL i64* record) {
  const i64 wrapped = wraps && index < 0 ? index + extent : index;
  if (wrapped >= 0 && wrapped < extent) {
    *position += (Size)wrapped * stride;
    return true;
  }
  if (compare_and_swap((GLOBAL u32*)record, 0u, 1u) == 0) record[1] = index, record[2] = extent;
  return false;
}
#define FOLLOW(position, STEP) (true)";

}  // namespace

std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t number = ++threads;
  return number;
}

IndexCheck::IndexCheck(Launcher& launcher)
    : launcher_(launcher), records_(launcher.pool(), kMostOpen * sizeof(Record)) {
  clear(kMostOpen);
}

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
        "a.extent{0}, a.stride{0}, a.wraps, records + a.record)",
        i, kLookups + i);
  return source + ")\n";
}

void IndexCheck::bind(Arguments& arguments, const Selection& selection) const {
  arguments.buffer("records", "i64", records_.get());
  arguments.number("record", (open_.size() - 1) * sizeof(Record) / sizeof(int64_t));
  arguments.number("wraps", selection.wraps);
  for (std::size_t i = 0; i < selection.lookups.size(); ++i) {
    const Lookup& lookup = selection.lookups[i];
    arguments.access({"indices", i}, lookup.indices);
    arguments.constant({"extent", i}, int64, {.i64 = lookup.extent});
    arguments.size({"stride", i}, lookup.stride);
  }
}

std::size_t IndexCheck::open(const Selection& selection) {
  open_.push_back({selection.operation, thread_number(), opened_++});
  return open_.size() - 1;
}

std::vector<std::pair<std::size_t, std::shared_ptr<const BadIndex>>> IndexCheck::close_all() {
  if (open_.empty()) return {};
  std::vector<Record> records(open_.size());
  launcher_.driver().download(records.data(), records_.get(), 0, records.size() * sizeof(Record));
  std::vector<std::pair<std::size_t, std::shared_ptr<const BadIndex>>> failed;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].failed == 0) continue;
    open_[i].index = records[i].index;
    open_[i].extent = records[i].extent;
    failed.emplace_back(i, std::make_shared<BadIndex>(open_[i]));
  }
  if (!failed.empty()) clear(open_.size());
  open_.clear();
  return failed;
}

void IndexCheck::clear(std::size_t count) {
  const std::vector<Record> blank(count);
  launcher_.making_room([&] { launcher_.driver().upload(records_.get(), 0, blank.data(), count * sizeof(Record)); });
}

}  // namespace plait::gpu
