// Folds along the last dimension. A row is cut into chunks of kLongestRow, and those into blocks.

#include <algorithm>

#include "backends/cpu/interpreter/evaluator.hpp"
#include "backends/cpu/interpreter/passes.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

class RowFolder {
 public:
  /// The results of a tile's rows, or of a chunk's blocks and then of the chunk.
  static constexpr int64_t kRoom = kMostBlocks + 1;

  RowFolder(const Plan& plan, const Results& results, std::byte* scratch, std::byte* room)
      : plan_(plan), results_(results), evaluator_(plan, scratch), folded_(plan, kRoom, room) {}

  /// Rows [begin, end), each of which fits in a tile.
  void fold_rows(int64_t begin, int64_t end, int64_t length) {
    const int64_t most = end - begin == 1 ? 1 : std::min(plan_.tile / length, kMostBlocks);
    for (int64_t row = begin; row < end; row += most) {
      const int64_t rows = std::min(most, end - row);
      evaluator_.run(row * length, rows * length);
      for (std::size_t i = 0; i < plan_.folded.size(); ++i)
        folded_.loops(i).rows(folded_.at(i, 0), evaluator_.folded(i), rows, length);
      results_.put(folded_, 0, rows, 0, row);
    }
  }

  /// Does to one chunk, a tile at a time, what `FoldLoops::rows` would do to all of it at once.
  void fold_chunk(int64_t row, int64_t chunk, int64_t length) {
    const int64_t first = chunk * kLongestRow;
    const int64_t size = std::min(kLongestRow, length - first);
    for (int64_t done = 0; done < size; done += plan_.tile) {
      const int64_t count = std::min(plan_.tile, size - done);
      evaluator_.run(row * length + first + done, count);
      for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
        const auto* tile = static_cast<const std::byte*>(evaluator_.folded(i));
        const int64_t block = block_size(i);
        const int64_t whole = count / block;
        const int64_t rest = count % block;
        if (whole > 0) folded_.loops(i).rows(folded_.at(i, done / block), tile, whole, block);
        if (rest > 0)
          folded_.loops(i).rows(folded_.at(i, done / block + whole),
                                tile + (count - rest) * element_size(folded_.dtype(i)), 1, rest);
      }
    }
    for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
      const Folded blocks = folded_.at(i, 0);
      const Folded result = folded_.at(i, kMostBlocks);
      folded_.loops(i).rows(result, blocks.values, 1, divide_up(size, block_size(i)));
      if (is_arg(folded_.kind(i)))
        *result.places = first + *result.places * block_size(i) + blocks.places[*result.places];
    }
    results_.put(folded_, kMostBlocks, 1, chunk, row);
  }

 private:
  /// Finding an extreme has no order to keep, and goes faster in longer blocks.
  int64_t block_size(std::size_t i) const { return folded_.kind(i) <= Reduce::prod ? kBlock : plan_.tile; }

  const Plan& plan_;
  const Results& results_;
  Evaluator evaluator_;
  Accumulators folded_;
};

}  // namespace

void reduce_rows(const Plan& plan, int64_t outer, int64_t length) {
  const int64_t chunks = divide_up(length, kLongestRow);
  const Results results(plan, outer, chunks);
  share_work(outer * chunks, plan.elements, plan.cost, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    std::byte* room = PLAIT_SCRATCH(Accumulators::bytes(plan, RowFolder::kRoom));
    RowFolder folder(plan, results, scratch, room);
    if (length <= plan.tile) return folder.fold_rows(begin, end, length);
    for (int64_t unit = begin; unit < end; ++unit) folder.fold_chunk(unit / chunks, unit % chunks, length);
  });
  results.finish();
}

}  // namespace plait::cpu
