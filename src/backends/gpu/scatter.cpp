#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/text.hpp"

// A Selection is a list of entries, each of which sends a slice of values to one target in the table. A stable sort
// brings the entries for each target together, in their first order. One thread then writes each element, with no
// atomics: so every dtype works, the last entry wins, and sums have the same bits every time.
namespace plait::gpu {
namespace {

// The most entries that one thread adds up.
constexpr int64_t kChunk = 64;

// Three operands follow those of the Selection: the place among sorted entries, the place in the slice, and the column.
// No target is as far as NOWHERE from the table's offset.
constexpr const char* kNames = R"(
#define ENTRY (OPERANDS - 3)
#define SLOT (OPERANDS - 2)
#define NOWHERE ((Size)1 << (8 * sizeof(Size) - 1))
#define CHUNK $chunk
)";

constexpr const char* kFindTargets = R"(
  const Size entry = (Size)BLOCK * THREADS + THREAD;
  if (entry >= a.entries) return;
  Size at[OPERANDS] = {0};
  LOCATE(at, a.entry_space, entry);
#define NO_STEP(o) 0
  Size position = at[TABLE];
  targets[entry] = FOLLOW(position, NO_STEP) ? position : NOWHERE;
)";

constexpr const char* kLocate = R"(
  const Size item = (Size)BLOCK * THREADS + THREAD;
  if (item >= a.items) return;
  Size at[OPERANDS] = {0};
  LOCATE(at, a.space, item);
  const int count = lanes_from(at[COLUMN], a.columns);
  const Size first = at[ENTRY], target = targets[first];
  GLOBAL $B* const to = table + a.table_offset + (Offset)(target + at[TABLE]);
#define LOAD_VALUES(pack, entry) \
  Size from[OPERANDS] = {0}; \
  LOCATE(from, a.entry_space, a.sorted ? (Size)order[entry] : entry); \
  const Pack_$B pack = load_$B(values + a.values_offset + (Offset)(from[VALUES] + at[VALUES]), a.step[VALUES], count);)";

constexpr const char* kReplace = R"(
  if (target == NOWHERE || (first + 1 < a.entries && targets[first + 1] == target)) return;
  LOAD_VALUES(pack, first)
  store_$B(to, a.step[TABLE], count, &pack);
)";

// A run of entries is added to the table by the chunk in which it begins. What spills into later chunks becomes, with
// one entry for each chunk, a shorter list for the next launch.
constexpr const char* kAdd = R"(
  const bool continues = first > 0 && targets[first - 1] == target;
  if (a.spills && first % CHUNK == 0 && at[SLOT] == 0) later_targets[first / CHUNK] = continues ? target : NOWHERE;
  if (target == NOWHERE || (continues && first % CHUNK != 0)) return;
  $T total[LANES] = {0};
  Size entry = first;
  do {
    if (a.resumes) {
      GLOBAL const $T* const sums = (GLOBAL const $T*)earlier + entry * a.slice + at[SLOT];
      UNROLL for (int j = 0; j < LANES; ++j) if (j < count) total[j] = plus(total[j], sums[j * a.step[SLOT]]);
    } else {
      LOAD_VALUES(pack, entry)
      UNROLL for (int j = 0; j < LANES; ++j) total[j] = plus(total[j], $element);
    }
    ++entry;
  } while (entry % CHUNK != 0 && entry < a.entries && targets[entry] == target);
  if (continues) {
    GLOBAL $T* const sums = (GLOBAL $T*)later + first / CHUNK * a.slice + at[SLOT];
    UNROLL for (int j = 0; j < LANES; ++j) if (j < count) sums[j * a.step[SLOT]] = total[j];
  } else {
    const Pack_$B pack = load_$B(to, a.step[TABLE], count);
    Pack_$B sum = {{0}};
    UNROLL for (int j = 0; j < LANES; ++j) {
      total[j] = plus($element, total[j]);
      put_$B(&sum, j, $result);
    }
    store_$B(to, a.step[TABLE], count, &sum);
  }
)";

std::string names(const Selection& selection) {
  return IndexCheck::functions(selection.lookups.size()) + fill(kNames, {{"chunk", std::to_string(kChunk)}});
}

Code write_kernel(const Selection& selection, Combine how) {
  const DType dtype = selection.table.dtype;
  const std::string bits = bits_type(dtype);
  if (how == Combine::replace) return {fill(std::string(kLocate) + kReplace, {{"B", bits}}), names(selection)};
  return {fill(std::string(kLocate) + kAdd, {{"B", bits},
                                             {"T", value_type(dtype)},
                                             {"element", decode(dtype, "lane_" + bits + "(&pack, j)")},
                                             {"result", encode(dtype, "total[j]")}}),
          names(selection) +
              fill("FUNCTION $T plus($T x, $T y) { return $sum; }",
                   {{"T", value_type(dtype)}, {"sum", apply(dtype == bool_ ? Op::bit_or : Op::add, dtype, "x", "y")}})};
}

struct Plan {
  Axes entries;
  Axes slice;
  bool may_repeat = false;
};

// A slice is made of the axes along which no index changes. That needs slices to meet either wholly or not at all,
// which holds unless the table overlaps itself.
Plan make_plan(const Selection& selection, const Axes& axes) {
  Layout table;
  for (const Axis& axis : axes) {
    if (axis.strides[IndexCheck::kTable] == 0) continue;
    table.shape.push_back(axis.size);
    table.strides.push_back(axis.strides[IndexCheck::kTable]);
  }
  for (const Lookup& lookup : selection.lookups) {
    table.shape.push_back(lookup.extent);
    table.strides.push_back(lookup.stride);
  }
  const bool overlaps = table.may_overlap_itself();
  Plan plan;
  for (const Axis& axis : axes) {
    const bool stays_apart = !overlaps && axis.strides[IndexCheck::kTable] != 0;
    const bool same_indices =
        std::all_of(axis.strides.begin() + IndexCheck::kLookups, axis.strides.end(), [](int64_t s) { return s == 0; });
    (stays_apart && same_indices ? plan.slice : plan.entries).push_back(axis);
    plan.may_repeat |= !stays_apart;
  }
  merge(plan.entries);
  sort_by_density(plan.slice, {kReadWeight, kWriteWeight});
  return plan;
}

}  // namespace

void scatter(Launcher& launcher, IndexCheck& check, const Selection& selection, Combine combine) {
  const DType dtype = selection.table.dtype;
  const int operands = static_cast<int>(IndexCheck::kLookups + selection.lookups.size()) + 3;
  Axes axes = IndexCheck::axes(selection, operands);
  merge(axes);
  const Plan plan = make_plan(selection, axes);
  const bool wide = IndexCheck::is_wide(selection, axes);
  const int rank = rank_class(selection.shape.size(), std::max(plan.entries.size(), plan.slice.size() + 1));
  const DType target_dtype = wide ? uint64 : uint32;
  const std::size_t target_bytes = element_size(target_dtype);
  int64_t entries = count(plan.entries);

  Scratch targets(launcher.pool(), entries * target_bytes);
  const auto bind_targets = [&](Arguments& arguments) {
    arguments.buffer("targets", "Size", targets.get());
    check.bind(arguments, selection);
    arguments.size("entries", entries);
    arguments.space("entry_space", plan.entries);
  };
  launcher.launch(Variant("plait_targets", {wide, rank, operands}), divide_up(entries, kThreads), bind_targets, [&] {
    return Code{kFindTargets, names(selection)};
  });

  const Scratch order(launcher.pool(), plan.may_repeat ? entries * sizeof(int64_t) : 0);
  if (plan.may_repeat) {
    Scratch sorted(launcher.pool(), entries * target_bytes);
    sort(launcher, {1, entries, false, {targets.get(), target_dtype, 0, {}}, sorted.get(), order.get()});
    targets = std::move(sorted);
  }

  const Format format{wide, rank, operands, lanes_for(element_size(dtype))};
  Axes space = plan.slice;
  int64_t slice = 1;
  for (std::size_t d = space.size(); d-- > 0;)
    space[d].strides[operands - 2] = std::exchange(slice, slice * space[d].size);
  const Pack pack = pack_innermost(space, operands, format.lanes);
  space.insert_at(0, Axis(entries, operands));
  space[0].strides[operands - 3] = 1;

  Variant variant("plait_scatter", format);
  variant.add(combine, combine == Combine::add ? static_cast<std::size_t>(dtype) : element_size(dtype));
  Scratch earlier;
  while (true) {
    const bool spills = combine == Combine::add && plan.may_repeat && entries > kChunk;
    const int64_t chunks = spills ? divide_up(entries, kChunk) : 0;
    Scratch later_targets(launcher.pool(), chunks * target_bytes);
    Scratch later(launcher.pool(), chunks * slice * element_size(compute_type(dtype)));
    space[0].size = entries;
    const auto bind = [&](Arguments& arguments) {
      arguments.access("table", selection.table);
      arguments.access("values", selection.values);
      arguments.buffer("targets", "Size", targets.get());
      arguments.buffer("order", "i64", order.get());
      arguments.buffer("earlier", "u64", earlier.get());
      arguments.buffer("later", "u64", later.get());
      arguments.buffer("later_targets", "Size", later_targets.get());
      arguments.number("sorted", plan.may_repeat);
      arguments.number("resumes", earlier.get() != nullptr);
      arguments.number("spills", spills);
      arguments.size("entries", entries);
      arguments.size("slice", slice);
      arguments.size("items", count(space));
      arguments.pack(pack);
      arguments.space("space", space);
      arguments.space("entry_space", plan.entries);
    };
    launcher.launch(variant, divide_up(count(space), kThreads), bind, [&] { return write_kernel(selection, combine); });
    if (!spills) return;
    targets = std::move(later_targets);
    earlier = std::move(later);
    entries = chunks;
  }
}

}  // namespace plait::gpu
