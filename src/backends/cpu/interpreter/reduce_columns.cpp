// Folds along a middle dimension, a lane to each column. Rows are added in order within a leaf, and leaves pairwise.
// A chunk is a power of two of leaves, so it is a branch of that tree wherever it is cut.

#include <algorithm>
#include <bit>

#include "backends/cpu/interpreter/reader.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

/// The rows of a column that are added in order.
constexpr int64_t kLeafRows = 32;
// Grouped rows are ungrouped in each chunk, so their chunks have to follow from the shape: about this many in all.
constexpr int64_t kEnoughPieces = 128;

/// How `[outer, length, inner]` is cut up. Narrow rows are taken `group` at a time, as one wide row.
struct Cuts {
  Cuts(const Plan& plan, int64_t outer, int64_t length, int64_t inner) : length(length), inner(inner) {
    while (2 * group * inner <= Plan::kShortestTile && 8 * group <= length) group *= 2;
    width = group * inner;
    rows = length / group;
    int64_t widest = std::min(widest_read(plan, inner), kMostColumns);

    const bool ordered = keeps_order(plan.program);
    chunk_rows = rows;
    if (plan.elements > kLongestRow) {
      const int64_t threads = thread_count();
      const int64_t pieces = ordered && group > 1 ? kEnoughPieces : threads > 1 ? 4 * threads : 1;
      const int64_t wanted = divide_up(pieces, outer * divide_up(width, group > 1 ? width : widest));
      const int64_t least = std::max(divide_up(kLongestRow, width), 2 * kLeafRows);
      const int64_t even = divide_up(rows, std::clamp<int64_t>(rows / least, 1, wanted));
      chunk_rows = ordered && even < rows ? std::bit_floor(static_cast<std::uint64_t>(even)) : even;
    }
    chunks = divide_up(rows, chunk_rows);
    leaf_rows = ordered ? kLeafRows : chunk_rows;
    depth = std::bit_width(static_cast<std::uint64_t>(divide_up(std::min(rows, chunk_rows), leaf_rows)));

    while (widest > Plan::kShortestTile && Accumulators::bytes(plan, depth * widest) > kMostRoom) widest /= 2;
    strip = group > 1 ? width : strip_width(plan, width, widest, outer * chunks);
    strips = divide_up(width, strip);
  }

  int64_t length, inner;
  int64_t group = 1;
  int64_t width, rows;  // of wide rows; `length % group` narrow ones are left over
  int64_t chunk_rows, chunks, leaf_rows;
  int64_t depth;  // the most leaves' results that wait to be merged
  int64_t strip, strips;
};

class ColumnFolder {
 public:
  ColumnFolder(const Plan& plan, const Cuts& cuts, std::byte* scratch, std::byte* room)
      : plan_(plan), cuts_(cuts), reader_(plan, scratch), stack_(plan, cuts.depth * cuts.strip, room) {}

  void fold(const Results& results, int64_t outer, int64_t chunk, int64_t strip) {
    const int64_t column = strip * cuts_.strip;
    const int64_t width = std::min(cuts_.strip, cuts_.width - column);
    const int64_t begin = chunk * cuts_.chunk_rows;
    const int64_t end = std::min(begin + cuts_.chunk_rows, cuts_.rows);
    if (plan_.narrowed) reader_.narrow(column, width);
    pitch_ = plan_.narrowed ? width : cuts_.width;
    origin_ = plan_.narrowed ? outer * cuts_.length * width : outer * cuts_.length * cuts_.inner + column;

    // The stack holds a result for each bit that is set in the count of leaves.
    int64_t top = 0;
    int64_t leaves = 0;
    for (int64_t leaf = begin; leaf < end; leaf += cuts_.leaf_rows) {
      fold_rows(top++, leaf, std::min(leaf + cuts_.leaf_rows, end), width, true);
      for (int64_t bits = ++leaves; bits % 2 == 0; bits /= 2) merge_down(--top, width);
    }
    while (top > 1) merge_down(--top, width);

    if (cuts_.group == 1) return results.put(stack_, 0, width, chunk, outer * cuts_.inner + column);
    const int64_t left_over = cuts_.length % cuts_.group;
    if (end == cuts_.rows && left_over > 0) fold_rows(0, end, end + 1, left_over * cuts_.inner, false);
    ungroup();
    results.put(stack_, 0, cuts_.inner, chunk, outer * cuts_.inner);
  }

 private:
  void fold_rows(int64_t level, int64_t begin, int64_t end, int64_t width, bool fresh) {
    for (int64_t row = begin; row < end; fresh = false) {
      const auto [rows, pitch] =
          reader_.read(origin_ + row * pitch_, width, std::min(end - row, kMostFoldedRows), pitch_);
      for (std::size_t i = 0; i < plan_.folded.size(); ++i)
        stack_.kernel(i).columns(stack_.at(i, level * cuts_.strip), reader_.folded(i), pitch, rows, width, row, fresh);
      row += rows;
    }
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
  Reader reader_;
  Accumulators stack_;
  // Where the strip starts among the places that the Reader sees, and how far apart its rows are.
  int64_t origin_ = 0, pitch_ = 0;
};

}  // namespace

void reduce_columns(const Plan& plan, int64_t outer, int64_t length, int64_t inner) {
  const Cuts cuts(plan, outer, length, inner);
  const Results results(plan, outer * inner, cuts.chunks);
  share_folding(plan, outer * cuts.chunks * cuts.strips, [&](int64_t begin, int64_t end) {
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
