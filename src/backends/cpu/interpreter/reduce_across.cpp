// Sums rows that lie side by side in memory, as those of a transposed matrix do. Every addition is one that
// `reduce_rows` makes, so the bits are the same; but what is one lane of a vector there is a strip of columns here.

#include <algorithm>

#include "backends/cpu/interpreter/reader.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

/// Elements of a block that go to neighbouring slots: `lanes` of them from `first`, and as many every `step` after.
struct Deal {
  int64_t slot, first, lanes, rounds, step;
  bool fresh;
};

/// Narrow rows follow each other, and go as one wide row. Others go a lane at a time, which keeps few slots in use.
bool goes_together(int64_t inner) { return inner < kBlock / 2; }

/// A block's running results are a vector, and what is in hand of three more.
int64_t slots_for(const FoldKernel& kernel, int64_t length, int64_t inner) {
  const int64_t lanes = kernel.lanes;
  return lanes + 3 * (goes_together(inner) ? lanes : 1) + divide_up(std::min(length, kLongestRow), kBlock);
}

class CrossFolder {
 public:
  CrossFolder(const Plan& plan, int64_t length, int64_t inner, int64_t strip, std::byte* scratch, std::byte* room)
      : reader_(plan, scratch),
        slots_(plan, slots_for(kernel_of(plan, 0), length, inner) * strip, room),
        kernel_(slots_.kernel(0)),
        length_(length),
        inner_(inner),
        widest_(std::min(plan.tile, kMostColumns)) {}

  void fold(const Results& results, int64_t outer, int64_t chunk, int64_t column, int64_t width) {
    width_ = width;
    const int64_t size = std::min(kLongestRow, length_ - chunk * kLongestRow);
    const int64_t blocks = divide_up(size, kBlock);
    // Each block leaves its result in the first of the slots that it works in.
    for (int64_t b = 0; b < blocks; ++b) {
      const int64_t origin = (outer * length_ + chunk * kLongestRow + b * kBlock) * inner_ + column;
      fold_block(b, std::min(kBlock, size - b * kBlock), [&](const Deal& deal) { deal_input(b, origin, deal); });
    }
    fold_block(blocks, blocks, [&](const Deal& deal) {
      const int64_t run = deal.lanes * width_;
      slots_.merger(0).columns(slot(blocks + deal.slot), slot(deal.first).values, deal.step * width_, deal.rounds, run,
                               0, deal.fresh);
    });
    results.put(slots_, blocks * width_, width_, chunk, outer * inner_ + column);
  }

 private:
  Folded slot(int64_t index) const { return slots_.at(0, index * width_); }

  /// The order of `fold_ordered` in folds.cpp.
  template <class F>
  void fold_block(int64_t base, int64_t count, const F& deal) {
    const int64_t lanes = kernel_.lanes;
    if (count < lanes) return deal({0, 0, 1, count, 1, true});
    const auto merge = [&](int64_t into, int64_t from, int64_t size) {
      kernel_.merge(slot(base + into), slot(base + from), size * width_);
    };
    const int64_t rounds = count / (4 * lanes);
    const int64_t batch = goes_together(inner_) ? lanes : 1;
    for (int64_t lane = 0; lane < lanes && rounds > 0; lane += batch) {
      const int64_t slots[] = {lane, lanes, lanes + batch, lanes + 2 * batch};
      if (batch == lanes) {
        deal({0, 0, 4 * lanes, rounds, 4 * lanes, true});
      } else {
        for (int64_t v = 0; v < 4; ++v) deal({slots[v], v * lanes + lane, 1, rounds, 4 * lanes, true});
      }
      merge(slots[0], slots[1], batch);
      merge(slots[2], slots[3], batch);
      merge(slots[0], slots[2], batch);
    }
    const int64_t done = rounds * 4 * lanes;
    if (count - done >= lanes) deal({0, done, lanes, (count - done) / lanes, lanes, done == 0});
    if (const int64_t rest = count % lanes; rest > 0) deal({lanes - rest, count - rest, rest, 1, lanes, false});
    for (int64_t half = lanes / 2; half > 0; half /= 2) merge(0, half, half);
  }

  void deal_input(int64_t base, int64_t origin, const Deal& deal) {
    const int64_t together = width_ == inner_ && goes_together(inner_) ? widest_ / width_ : 1;
    const int64_t step = deal.step * inner_;
    for (int64_t lane = 0; lane < deal.lanes; lane += together) {
      const int64_t width = std::min(together, deal.lanes - lane) * width_;
      const int64_t start = origin + (deal.first + lane) * inner_;
      for (int64_t round = 0; round < deal.rounds;) {
        const auto [rows, pitch] = reader_.read(start + round * step, width, deal.rounds - round, step);
        kernel_.columns(slot(base + deal.slot + lane), reader_.folded(0), pitch, rows, width, 0,
                        deal.fresh && round == 0);
        round += rows;
      }
    }
  }

  Reader reader_;
  Accumulators slots_;
  const FoldKernel& kernel_;
  int64_t length_, inner_, widest_;
  int64_t width_ = 0;
};

}  // namespace

void reduce_across(const Plan& plan, int64_t outer, int64_t length, int64_t inner) {
  const int64_t chunks = divide_up(length, kLongestRow);
  const int64_t slots = slots_for(kernel_of(plan, 0), length, inner);
  int64_t widest = std::min(widest_read(plan, inner), kMostColumns);
  while (Accumulators::bytes(plan, slots * widest) > kMostRoom) widest /= 2;
  const int64_t strip = strip_width(plan, inner, widest, outer * chunks);
  const int64_t strips = divide_up(inner, strip);
  const Results results(plan, outer * inner, chunks);
  share_folding(plan, outer * chunks * strips, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    std::byte* room = PLAIT_SCRATCH(Accumulators::bytes(plan, slots * strip));
    CrossFolder folder(plan, length, inner, strip, scratch, room);
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t band = unit / strips;
      const int64_t column = unit % strips * strip;
      folder.fold(results, band / chunks, band % chunks, column, std::min(strip, inner - column));
    }
  });
  results.finish();
}

}  // namespace plait::cpu
