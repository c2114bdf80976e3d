// Folds along a middle dimension, a lane to each column. Rows are added in order within a leaf, leaves pairwise within
// a chunk, and chunks pairwise at the end.

#include <algorithm>
#include <bit>

#include "backends/cpu/interpreter/evaluator.hpp"
#include "backends/cpu/interpreter/passes.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

constexpr int64_t kLeafRows = 32;
// Chunks are cut until there are about this many pieces of work, as long as each keeps two leaves and
// kLongestRow elements.
constexpr int64_t kEnoughPieces = 128;
// What a thread's running results may take of its stack before strips are made narrower.
constexpr std::size_t kMostRoom = 128 * 1024;

/// How `[outer, length, inner]` is cut up. Narrow rows are taken `group` at a time, as one wide row.
struct Cuts {
  Cuts(const Plan& plan, int64_t outer, int64_t length, int64_t inner) : length(length), inner(inner) {
    while (2 * group * inner <= Plan::kShortestTile && 8 * group <= length) group *= 2;
    width = group * inner;
    rows = length / group;
    chunk_rows = rows;
    if (plan.elements > kLongestRow) {
      const int64_t wanted = divide_up(kEnoughPieces, outer * divide_up(width, kMostColumns));
      const int64_t least = std::max(divide_up(kLongestRow, width), 2 * kLeafRows);
      chunk_rows = round_up(std::max(divide_up(rows, wanted), least), kLeafRows);
    }
    chunks = divide_up(rows, chunk_rows);
    depth = std::bit_width(static_cast<std::uint64_t>(divide_up(std::min(rows, chunk_rows), kLeafRows)));

    // Only this may depend on the Plan, as columns do not affect each other.
    int64_t widest = std::min(plan.tile, kMostColumns);
    while (widest > Plan::kShortestTile && Accumulators::bytes(plan, depth * widest) > kMostRoom) widest /= 2;
    strip = even_piece(width, widest, 16);
    strips = divide_up(width, strip);
    tile_rows = strips == 1 ? plan.tile / width : 1;
  }

  int64_t length, inner;
  int64_t group = 1;
  int64_t width, rows;  // of wide rows; `length % group` narrow ones are left over
  int64_t chunk_rows, chunks;
  int64_t depth;  // the most leaves' results that wait to be merged
  int64_t strip, strips, tile_rows;
};

class ColumnFolder {
 public:
  ColumnFolder(const Plan& plan, const Cuts& cuts, std::byte* scratch, std::byte* room)
      : plan_(plan), cuts_(cuts), evaluator_(plan, scratch), stack_(plan, cuts.depth * cuts.strip, room) {}

  void fold(const Results& results, int64_t outer, int64_t chunk, int64_t strip) {
    const int64_t column = strip * cuts_.strip;
    const int64_t width = std::min(cuts_.strip, cuts_.width - column);
    if (plan_.narrowed) evaluator_.narrow(column, width);
    pitch_ = plan_.narrowed ? width : cuts_.width;
    origin_ = plan_.narrowed ? outer * cuts_.length * width : outer * cuts_.length * cuts_.inner + column;
    const int64_t end = std::min((chunk + 1) * cuts_.chunk_rows, cuts_.rows);

    // The stack holds a result for each bit that is set in the count of leaves.
    int64_t top = 0;
    int64_t leaves = 0;
    for (int64_t leaf = chunk * cuts_.chunk_rows; leaf < end; leaf += kLeafRows) {
      const int64_t leaf_end = std::min(leaf + kLeafRows, end);
      for (int64_t row = leaf; row < leaf_end; row += cuts_.tile_rows)
        fold_tile(top, row, std::min(cuts_.tile_rows, leaf_end - row), width, row == leaf);
      ++top;
      for (int64_t bits = ++leaves; bits % 2 == 0; bits /= 2) merge_down(--top, width);
    }
    while (top > 1) merge_down(--top, width);

    if (cuts_.group == 1) return results.put(stack_, 0, width, chunk, outer * cuts_.inner + column);
    const int64_t left_over = cuts_.length % cuts_.group;
    if (end == cuts_.rows && left_over > 0) fold_tile(0, end, 1, left_over * cuts_.inner, false);
    ungroup();
    results.put(stack_, 0, cuts_.inner, chunk, outer * cuts_.inner);
  }

 private:
  void fold_tile(int64_t level, int64_t row, int64_t rows, int64_t width, bool fresh) {
    evaluator_.run(origin_ + row * pitch_, rows * width);
    for (std::size_t i = 0; i < plan_.folded.size(); ++i)
      stack_.loops(i).columns(stack_.at(i, level * cuts_.strip), evaluator_.folded(i), rows, width, row, fresh);
  }

  void merge_down(int64_t level, int64_t width) { stack_.merge((level - 1) * cuts_.strip, level * cuts_.strip, width); }

  /// Folds the narrow rows that make up the wide one.
  void ungroup() {
    for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
      if (!is_arg(stack_.kind(i))) continue;
      int64_t* place = stack_.at(i, 0).places;
      for (int64_t row = 0; row < cuts_.group; ++row)
        for (int64_t c = 0; c < cuts_.inner; ++c, ++place) *place = *place * cuts_.group + row;
    }
    for (int64_t half = cuts_.width / 2; half >= cuts_.inner; half /= 2) stack_.merge(0, half, half);
  }

  const Plan& plan_;
  const Cuts& cuts_;
  Evaluator evaluator_;
  Accumulators stack_;
  // Where the strip starts among the places that the Evaluator sees, and how far apart its rows are.
  int64_t origin_ = 0, pitch_ = 0;
};

}  // namespace

void reduce_columns(const Plan& plan, int64_t outer, int64_t length, int64_t inner) {
  const Cuts cuts(plan, outer, length, inner);
  const Results results(plan, outer * inner, cuts.chunks);
  share_work(outer * cuts.chunks * cuts.strips, plan.elements, plan.cost, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    std::byte* room = PLAIT_SCRATCH(Accumulators::bytes(plan, cuts.depth * cuts.strip));
    ColumnFolder folder(plan, cuts, scratch, room);
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t band = unit / cuts.strips;
      folder.fold(results, band / cuts.chunks, band % cuts.chunks, unit % cuts.strips);
    }
  });
  results.finish();
}

}  // namespace plait::cpu
