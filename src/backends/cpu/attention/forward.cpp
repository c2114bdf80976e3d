#include <atomic>
#include <cmath>
#include <limits>

#include "backends/cpu/attention/scorer.hpp"
#include "backends/cpu/memory.hpp"
#include "core/float_mode.hpp"

namespace plait::cpu {
namespace attention {
namespace {

constexpr int64_t kMostQueries = 16 * kBand;
/// A finite peak, so that subtracting it from a hidden score gives no NaN.
constexpr Tally kNoScores{std::numeric_limits<float>::lowest(), 0};

class Forward : Scorer {
 public:
  Forward(const Attention& problem, float* out, Normalizer* normalizers)
      : Scorer(problem),
        out_(out),
        normalizers_(normalizers),
        workers_(workers(2)),
        seen_keys_(p.is_causal ? std::min(p.keys, p.queries) : p.keys),
        key_space_(packed_size(p.width, block_keys)),
        value_space_(packed_size(block_keys, p.value_width)),
        space_(key_space_ + value_space_ + std::min(kBand, p.queries) * stride),
        scratch_(space_ * workers_) {}

  bool run() {
    // The number of parts changes the rounding, so it follows from the shape alone.
    constexpr int64_t kEnoughTasks = 8, kLeastBlocks = 4;
    const int64_t parts = std::min(kEnoughTasks / heads, seen_keys_ / (kLeastBlocks * kKeyBlock));
    if (p.queries <= kBand && parts > 1) {
      share_keys(parts);
    } else {
      share_queries();
    }
    return is_finite_ && unseen_are_finite();
  }

 private:
  void share_queries() {
    // Smaller blocks pack the keys more often, and give the same bits.
    int64_t block = kMostQueries;
    while (workers_ > 1 && block > kBand && heads * divide_up(p.queries, block) < 3 * workers_) block /= 2;
    const int64_t blocks = divide_up(p.queries, block);
    parallel_ranges(workers_, heads * blocks, [&](int worker, int64_t begin, int64_t end) {
      Tally tallies[kMostQueries];
      for (int64_t task = begin; task < end; ++task) {
        // Later causal queries take longer, so they go first.
        const Range queries = block_of(blocks - 1 - task % blocks, block, p.queries);
        const int64_t row = task / blocks * p.queries + queries.first;
        const Range keys{0, p.is_causal ? std::min(p.keys, queries.end) : p.keys};
        accumulate(head(task / blocks), queries, keys, tallies, out_ + row * p.value_width, worker);
        finish(row, queries.size(), tallies);
      }
    });
  }

  /// For a few queries against many keys.
  void share_keys(int64_t parts) {
    const int64_t rows = heads * p.queries, width = p.value_width, blocks = divide_up(p.keys, kKeyBlock);
    const Scratch<Tally> tallies(parts * rows);
    const Scratch<float> sums(parts * rows * width);
    parallel_ranges(workers_, parts * heads, [&](int worker, int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const auto start = [&](int64_t part) { return std::min(part * blocks / parts * kKeyBlock, p.keys); };
        accumulate(head(task % heads), {0, p.queries}, {start(task / heads), start(task / heads + 1)},
                   tallies.data() + task * p.queries, sums.data() + task * p.queries * width, worker);
      }
    });
    std::fill_n(out_, rows * width, 0);
    for (int64_t row = 0; row < rows; ++row) {
      Tally whole = kNoScores;
      for (int64_t i = row; i < parts * rows; i += rows) whole.peak = std::max(whole.peak, tallies.data()[i].peak);
      for (int64_t i = row; i < parts * rows; i += rows) {
        const float decay = std::exp(tallies.data()[i].peak - whole.peak);
        whole.sum += tallies.data()[i].sum * decay;
        for (int64_t j = 0; j < width; ++j) out_[row * width + j] += sums.data()[i * width + j] * decay;
      }
      finish(row, 1, &whole);
    }
  }

  /// Sets a tally and a row of weighted sums of values for each query.
  void accumulate(const Head& head, Range queries, Range all_keys, Tally* tallies, float* sums, int worker) const {
    const int64_t width = p.value_width;
    float* const space = scratch_.data() + worker * space_;
    std::fill_n(tallies, queries.size(), kNoScores);
    std::fill_n(sums, queries.size() * width, 0);
    for (int64_t first_key = all_keys.first; first_key < all_keys.end; first_key += kKeyBlock) {
      const Range keys{first_key, std::min(first_key + kKeyBlock, all_keys.end)};
      const Columns prepared = prepare(head.query, head.key, keys, p.width, space);
      const Matrix block = head.value.from(first_key, 0);
      const Panels values = pack_for_queries(block, keys.size(), width, space + key_space_);
      for (int64_t i = p.is_causal ? std::max(queries.first, first_key) : queries.first; i < queries.end; i += kBand) {
        const Band band =
            score(head, {i, std::min(i + kBand, queries.end)}, keys, prepared, space + key_space_ + value_space_);
        float* const to = sums + (i - queries.first) * width;
        loops.weigh(band, tallies + (i - queries.first), to, width);
        const int64_t done =
            values.data == block.data && band.rows == 1 ? loops.mix(band.data, band.cols, block, width, to) : 0;
        if (done == width) continue;
        const Panels rest{values.data + done, values.row, values.panel};
        products.tiles({band.rows, width - done, band.cols, band.matrix(), rest, to + done, width, true});
      }
    }
  }

  void finish(int64_t first_row, int64_t rows, const Tally* tallies) {
    const int64_t width = p.value_width;
    float* const sums = out_ + first_row * width;
    // Only a mask excuses a query that sees nothing.
    const float share_of_nothing = p.mask.access.memory != nullptr ? 0 : std::numeric_limits<float>::quiet_NaN();
    for (int64_t i = 0; i < rows; ++i) {
      const float share = tallies[i].sum == 0 ? share_of_nothing : 1 / tallies[i].sum;
      for (int64_t j = 0; j < width; ++j) sums[i * width + j] *= share;
      if (normalizers_ != nullptr) normalizers_[first_row + i] = {tallies[i].peak, share};
    }
    if (!loops.all_finite(sums, rows * width)) is_finite_ = false;
  }

  /// Of the keys and values after the last causal query.
  bool unseen_are_finite() const {
    const auto is_finite = [&](Matrix x, int64_t width) {
      for (int64_t i = seen_keys_; i < p.keys; ++i)
        for (int64_t j = 0; j < width; ++j)
          if (!std::isfinite(*x.from(i, j).data)) return false;
      return true;
    };
    for (int64_t i = 0; i < heads && seen_keys_ < p.keys; ++i)
      if (!is_finite(matrix(p.key, i), p.width) || !is_finite(matrix(p.value, i), p.value_width)) return false;
    return true;
  }

  float* const out_;
  Normalizer* const normalizers_;
  const int workers_;
  const int64_t seen_keys_;
  const int64_t key_space_, value_space_, space_;  // floats, for each worker
  const Scratch<float> scratch_;
  std::atomic<bool> is_finite_ = true;
};

}  // namespace
}  // namespace attention

bool attend(const Attention& problem, float* out, Normalizer* normalizers) {
  const InFloatMode for_exp(FloatMode::current().to_nearest());
  return attention::Forward(problem, out, normalizers).run();
}

}  // namespace plait::cpu
