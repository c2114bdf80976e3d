#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/packs.hpp"
#include "backends/gpu/text.hpp"
#include "ir/overlap.hpp"

// A Selection is a list of entries, each of which sends a slice of values to one target in the table. A stable sort
// brings the entries for each target together, in their first order. One thread then writes each element, with no
// atomics: so every dtype works, the last entry wins, and sums have the same bits every time. Entries that lie at
// different places along the table's own dimensions cannot meet, and are sorted in separate groups.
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

constexpr const char* kLocateEntry = R"(
  const Size first = at[ENTRY], target = targets[first], group = first / a.length, start = group * a.length;
  GLOBAL $B* const to = table + a.table_offset + (Offset)(target + at[TABLE]);
#define LOAD_VALUES(pack, entry) \
  Size from[OPERANDS] = {0}; \
  LOCATE(from, a.entry_space, a.length > 1 ? start + (Size)order[entry] : entry); \
  const Pack_$B pack = load_$B(values + a.values_offset + (Offset)(from[VALUES] + at[VALUES]), a.step[VALUES], count);
)";

constexpr const char* kReplace = R"(
  if (target == NOWHERE || (first + 1 < start + a.length && targets[first + 1] == target)) return;
  LOAD_VALUES(pack, first)
  store_$B(to, a.step[TABLE], count, &pack);
)";

// A run of entries is added to the table by the chunk in which it begins. What spills into later chunks becomes, with
// one entry for each chunk, a shorter list for the next launch.
constexpr const char* kAdd = R"(
  const bool continues = first > start && targets[first - 1] == target, opens_chunk = (first - start) % CHUNK == 0;
  const Size chunk = group * a.chunks + (first - start) / CHUNK;
  if (a.chunks > 1 && opens_chunk && at[SLOT] == 0) later_targets[chunk] = continues ? target : NOWHERE;
  if (target == NOWHERE || (continues && !opens_chunk)) return;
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
  } while ((entry - start) % CHUNK != 0 && entry < start + a.length && targets[entry] == target);
  if (continues) {
    GLOBAL $T* const sums = (GLOBAL $T*)later + chunk * a.slice + at[SLOT];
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
  const std::string locate = std::string(kLocatePack) + kLocateEntry;
  if (how == Combine::replace) return {fill(locate + kReplace, {{"B", bits}}), names(selection)};
  return {fill(locate + kAdd, {{"B", bits},
                               {"T", value_type(dtype)},
                               {"element", decode(dtype, "lane_" + bits + "(&pack, j)")},
                               {"result", encode(dtype, "total[j]")}}),
          names(selection) +
              fill("FUNCTION $T plus($T x, $T y) { return $sum; }",
                   {{"T", value_type(dtype)}, {"sum", apply(dtype == bool_ ? Op::bit_or : Op::add, dtype, "x", "y")}})};
}

struct Plan {
  Axes entries;  // those that tell groups apart come first
  Axes slice;
  int64_t groups = 1;
};

// A slice is made of the axes along which no index changes. That needs slices to meet either wholly or not at all,
// which holds unless the table overlaps itself.
Plan make_plan(const Selection& selection, const Axes& axes) {
  const bool overlaps = table_may_overlap_itself(selection);
  Plan plan;
  Axes within_group;
  for (const Axis& axis : axes) {
    const bool stays_apart = !overlaps && axis.strides[IndexCheck::kTable] != 0;
    const bool same_indices =
        std::all_of(axis.strides.begin() + IndexCheck::kLookups, axis.strides.end(), [](int64_t s) { return s == 0; });
    (!stays_apart ? within_group : same_indices ? plan.slice : plan.entries).push_back(axis);
  }
  plan.groups = count(plan.entries);
  for (const Axis& axis : within_group) plan.entries.push_back(axis);
  merge(plan.entries);
  sort_by_density(plan.slice, {kReadWeight, kWriteWeight});
  return plan;
}

void find_targets(Launcher& launcher, const IndexCheck& check, const Selection& selection, const Plan& plan,
                  Format format, void* targets) {
  const int64_t entries = count(plan.entries);
  const auto bind = [&](Arguments& arguments) {
    arguments.buffer("targets", "Size", targets);
    check.bind(arguments, selection);
    arguments.size("entries", entries);
    arguments.space("entry_space", plan.entries);
  };
  format.lanes = 1;
  launcher.launch_threads(Variant("plait_targets", format), entries, bind, [&] {
    return Code{kFindTargets, names(selection)};
  });
}

void write_table(Launcher& launcher, const Selection& selection, Combine how, const Plan& plan, const Format& format,
                 void* targets, void* order) {
  const DType dtype = selection.table.dtype;
  Axes space = plan.slice;
  int64_t slice = 1;
  for (std::size_t d = space.size(); d-- > 0;)
    space[d].strides[format.operands - 2] = std::exchange(slice, slice * space[d].size);
  const Pack pack = pack_innermost(space, format.operands, format.lanes);
  space.insert_at(0, Axis(0, format.operands));
  space[0].strides[format.operands - 3] = 1;
  int64_t length = count(plan.entries) / plan.groups;

  // Launches take turns with these. Both are allocated now, so that running out of memory leaves the table untouched.
  Scratch spilled_targets[2];
  Scratch spilled_sums[2];
  for (int64_t turn = 0, left = length; how == Combine::add && turn < 2 && left > kChunk; ++turn) {
    left = divide_up(left, kChunk);
    spilled_targets[turn] = Scratch(launcher.pool(), plan.groups * left * sizeof(std::uint64_t));
    spilled_sums[turn] = Scratch(launcher.pool(), plan.groups * left * slice * element_size(compute_type(dtype)));
  }

  Variant variant("plait_scatter", format);
  variant.add(how, how == Combine::add ? static_cast<std::size_t>(dtype) : element_size(dtype));
  for (int level = 0;; ++level) {
    const int64_t chunks = divide_up(length, kChunk);
    space[0].size = plan.groups * length;
    const auto bind = [&](Arguments& arguments) {
      arguments.access("table", selection.table);
      arguments.access("values", selection.values);
      arguments.buffer("targets", "Size", targets);
      arguments.buffer("order", "i64", order);
      arguments.buffer("earlier", "u64", spilled_sums[1 - level % 2].get());
      arguments.buffer("later", "u64", spilled_sums[level % 2].get());
      arguments.buffer("later_targets", "Size", spilled_targets[level % 2].get());
      arguments.number("resumes", level > 0);
      arguments.size("length", length);
      arguments.size("chunks", chunks);
      arguments.size("slice", slice);
      bind_packs(arguments, space, pack);
      arguments.space("entry_space", plan.entries);
    };
    launcher.launch_threads(variant, count(space), bind, [&] { return write_kernel(selection, how); });
    if (how == Combine::replace || chunks == 1) return;
    targets = spilled_targets[level % 2].get();
    length = chunks;
  }
}

}  // namespace

void scatter(Launcher& launcher, const IndexCheck& check, const Selection& selection, Combine combine) {
  const int operands = static_cast<int>(IndexCheck::kLookups + selection.lookups.size()) + 3;
  Axes axes = IndexCheck::axes(selection, operands);
  merge(axes);
  const Plan plan = make_plan(selection, axes);
  const Format format{IndexCheck::is_wide(selection, axes),
                      rank_class(selection.shape.size(), std::max(plan.entries.size(), plan.slice.size() + 1)),
                      operands, lanes_for(element_size(selection.table.dtype))};
  const DType target_dtype = format.wide ? uint64 : uint32;
  const int64_t entries = count(plan.entries);
  const Scratch targets(launcher.pool(), entries * element_size(target_dtype));
  find_targets(launcher, check, selection, plan, format, targets.get());

  // Groups of one are in order already. Sorting no rows still builds the kernels that larger groups will need.
  const int64_t length = entries / plan.groups;
  const int64_t rows = length > 1 ? plan.groups : 0;
  const Scratch sorted(launcher.pool(), rows * length * element_size(target_dtype));
  const Scratch order(launcher.pool(), rows * length * sizeof(int64_t));
  sort(launcher, {rows, length, false, {targets.get(), target_dtype, 0, {}}, sorted.get(), order.get()});
  write_table(launcher, selection, combine, plan, format, length > 1 ? sorted.get() : targets.get(), order.get());
}

}  // namespace plait::gpu
