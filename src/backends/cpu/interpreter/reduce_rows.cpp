// Folds along the last dimension. A row is cut into chunks of kLongestRow, and those into blocks.

#include <algorithm>

#include "backends/cpu/interpreter/reader.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

class RowFolder {
 public:
  /// The results of some rows, or of a chunk's blocks and then of the chunk.
  static constexpr int64_t kRoom = kMostBlocks + 1;

  RowFolder(const Plan& plan, const Results& results, int64_t length, std::byte* scratch, std::byte* room)
      : plan_(plan),
        results_(results),
        reader_(plan, scratch),
        folded_(plan, kRoom, room),
        length_(length),
        tile_(widest_read(plan, length)) {}

  bool takes_whole_rows() const { return length_ <= tile_; }

  void fold_rows(int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kMostBlocks) {
      const int64_t count = std::min(end - first, kMostBlocks);
      for (int64_t done = 0; done < count;) {
        const auto [rows, pitch] = reader_.read((first + done) * length_, length_, count - done, length_);
        for (std::size_t i = 0; i < plan_.folded.size(); ++i)
          folded_.kernel(i).rows(folded_.at(i, done), reader_.folded(i), pitch, rows, length_);
        done += rows;
      }
      results_.put(folded_, 0, count, 0, first);
    }
  }

  /// Does to one chunk, a tile at a time, what `FoldKernel::rows` would do to all of it at once.
  void fold_chunk(int64_t row, int64_t chunk) {
    const int64_t first = chunk * kLongestRow;
    const int64_t size = std::min(kLongestRow, length_ - first);
    for (int64_t done = 0; done < size; done += tile_) {
      const int64_t count = std::min(tile_, size - done);
      reader_.read(row * length_ + first + done, count);
      for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
        const FoldKernel& kernel = folded_.kernel(i);
        const auto* tile = static_cast<const std::byte*>(reader_.folded(i));
        const int64_t block = block_size(i);
        const int64_t whole = count / block;
        const int64_t rest = count % block;
        if (whole > 0) kernel.rows(folded_.at(i, done / block), tile, block, whole, block);
        if (rest > 0)
          kernel.rows(folded_.at(i, done / block + whole),
                      tile + (count - rest) * element_size(plan_.values[plan_.folded[i]].dtype), 0, 1, rest);
      }
    }
    for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
      const Folded blocks = folded_.at(i, 0);
      const Folded result = folded_.at(i, kMostBlocks);
      folded_.merger(i).rows(result, blocks.values, 0, 1, divide_up(size, block_size(i)));
      if (is_arg(folded_.kind(i)))
        *result.places = first + *result.places * block_size(i) + blocks.places[*result.places];
    }
    results_.put(folded_, kMostBlocks, 1, chunk, row);
  }

 private:
  /// What has no order to keep goes faster in longer blocks.
  int64_t block_size(std::size_t i) const { return is_ordered(folded_.kind(i), folded_.dtype(i)) ? kBlock : tile_; }

  const Plan& plan_;
  const Results& results_;
  Reader reader_;
  Accumulators folded_;
  int64_t length_, tile_;
};

}  // namespace

void reduce_rows(const Plan& plan, int64_t outer, int64_t length) {
  const int64_t chunks = divide_up(length, kLongestRow);
  const Results results(plan, outer, chunks);
  share_folding(plan, outer * chunks, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    std::byte* room = PLAIT_SCRATCH(Accumulators::bytes(plan, RowFolder::kRoom));
    RowFolder folder(plan, results, length, scratch, room);
    if (folder.takes_whole_rows()) return folder.fold_rows(begin, end);
    for (int64_t unit = begin; unit < end; ++unit) folder.fold_chunk(unit / chunks, unit % chunks);
  });
  results.finish();
}

}  // namespace plait::cpu
