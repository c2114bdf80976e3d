// Brings a Program with reductions into the form `[outer, length, inner]`.

#include "backends/cpu/interpreter/reduce.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {
namespace {

// A row shorter than this spends more on folding a vector's lanes together than on its elements.
constexpr int64_t kShortRow = 16;

}  // namespace

void run_reductions(Program& program) {
  const Shape& shape = program.shape;
  const std::size_t rank = shape.size();
  const auto is_reduced = [&](std::size_t d) { return contains(program.reduced, d) && shape[d] > 1; };

  // The kept dimensions before `split` are outer, and the others inner.
  std::size_t split = 0;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  for (std::size_t d = 0; d < rank; ++d) {
    if (is_reduced(d)) {
      split = d;
      length *= shape[d];
      outer *= std::exchange(inner, 1);
    } else {
      inner *= shape[d];
    }
  }
  // Many small folds are done side by side, a lane each.
  if (outer >= kShortRow && length * inner < (inner == 1 ? kShortRow : Plan::kShortestTile)) {
    split = 0;
    inner *= std::exchange(outer, 1);
  }

  std::uint8_t order[max_rank];
  std::size_t placed = 0;
  for (std::size_t d = 0; d < split; ++d)
    if (!is_reduced(d)) order[placed++] = d;
  for (std::size_t d = 0; d < rank; ++d)
    if (is_reduced(d)) order[placed++] = d;
  for (std::size_t d = split; d < rank; ++d)
    if (!is_reduced(d)) order[placed++] = d;
  rearrange(program, {order, rank});

  // A transposed input is gathered in panels, which have to be as narrow as the strips of columns that read them.
  const Plan plan(program, inner > kMostColumns && shape.back() == inner &&
                               std::any_of(program.inputs.begin(), program.inputs.end(), is_transposed));
  if (inner == 1) return reduce_rows(plan, outer, length);
  reduce_columns(plan, outer, length, inner);
}

}  // namespace plait::cpu
