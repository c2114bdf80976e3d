#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/packs.hpp"
#include "backends/gpu/text.hpp"

namespace plait::gpu {
namespace {

// When whole rows are selected, one lookup serves the pack, which then loads at once. A bad index gives zeros.
constexpr const char* kKernel = R"($locate
  Pack_$B pack = {{0}};
  if (a.takes_rows) {
#define NO_STEP(o) 0
    Size position = at[TABLE];
    if (FOLLOW(position, NO_STEP)) pack = load_$B(table + a.table_offset + (Offset)position, a.step[TABLE], count);
  } else {
#define LANE_STEP(o) j * a.step[o]
    UNROLL for (int j = 0; j < LANES; ++j) {
      Size position = at[TABLE] + LANE_STEP(TABLE);
      if (j < count && FOLLOW(position, LANE_STEP)) put_$B(&pack, j, table[a.table_offset + (Offset)position]);
    }
  }
  store_$B(values + a.values_offset + (Offset)at[VALUES], a.step[VALUES], count, &pack);
)";

}  // namespace

void gather(Launcher& launcher, const IndexCheck& check, const Selection& selection) {
  const DType dtype = selection.table.dtype;
  const int operands = static_cast<int>(IndexCheck::kLookups + selection.lookups.size()) + 1;
  Axes axes = IndexCheck::axes(selection, operands);
  merge(axes);
  const Format format{IndexCheck::is_wide(selection, axes), rank_class(selection.shape.size(), axes.size()), operands,
                      lanes_for(element_size(dtype))};
  const Pack pack = pack_innermost(axes, operands, format.lanes);
  const bool takes_rows = std::all_of(pack.steps.begin() + IndexCheck::kLookups, pack.steps.end() - 1,
                                      [](int64_t step) { return step == 0; });

  Variant variant("plait_gather", format);
  variant.add(element_size(dtype));
  const auto bind = [&](Arguments& arguments) {
    arguments.access("table", selection.table);
    arguments.access("values", selection.values);
    check.bind(arguments, selection);
    arguments.number("takes_rows", takes_rows);
    bind_packs(arguments, axes, pack);
  };
  launcher.launch_threads(variant, count(axes), bind, [&] {
    return Code{fill(kKernel, {{"locate", kLocatePack}, {"B", bits_type(dtype)}}),
                IndexCheck::functions(selection.lookups.size())};
  });
}

}  // namespace plait::gpu
