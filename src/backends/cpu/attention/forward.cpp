#include <atomic>
#include <cmath>
#include <limits>

#include "backends/cpu/attention/scorer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace attention {
namespace {

constexpr int64_t kMostQueries = 16 * kBand;

template <class T>
class Forward {
 public:
  Forward(const Attention& problem, void* out, void* normalizers)
      : p_(problem),
        scorer_(problem),
        out_(out),
        normalizers_(static_cast<Normalizer<T>*>(normalizers)),
        workers_(scorer_.workers(2)),
        at_(lay_out()),
        scratch_(at_.end * workers_) {}

  bool run() {
    // The number of parts changes the rounding, so it follows from the shape alone.
    constexpr int64_t kEnoughTasks = 8, kLeastBlocks = 4;
    const int64_t parts = std::min(kEnoughTasks / scorer_.heads, p_.keys / (kLeastBlocks * kKeyBlock));
    if (p_.queries <= kBand && parts > 1 && !p_.is_causal) {
      share_keys(parts);
    } else {
      share_queries();
    }
    return is_finite_;
  }

 private:
  /// A finite peak, so that subtracting it from a hidden score gives no NaN.
  static constexpr Tally<T> kNoScores{std::numeric_limits<T>::lowest(), 0};

  /// Where things lie in a worker's scratch space. Those after the scores are for half precision alone.
  struct Places {
    int64_t key_columns, value_rows, scores, queries, block, mask, sums, end;
  };

  Places lay_out() const {
    const int64_t rows = std::min(kMostQueries, p_.queries), keys = scorer_.block_keys;
    Allotment space;
    return {space.take(scorer_.packed_size(p_.width, keys)),
            space.take(scorer_.packed_size(keys, p_.value_width)),
            space.take(std::min(kBand, rows) * scorer_.stride),
            space.take(scorer_.widened_size(rows, p_.width)),
            space.take(scorer_.widened_size(keys, p_.width + p_.value_width)),
            space.take(scorer_.mask_size()),
            space.take(scorer_.widened_size(rows, p_.value_width)),
            space.used};
  }

  T* space_of(int worker) const { return scratch_.data() + worker * at_.end; }
  /// Where the results from `row` on are summed.
  T* sums_of(int64_t row, int worker) const {
    return scorer_.is_narrow ? space_of(worker) + at_.sums : static_cast<T*>(out_) + row * p_.value_width;
  }

  void share_queries() {
    // Smaller blocks pack the keys more often, and give the same bits.
    int64_t block = kMostQueries;
    while (workers_ > 1 && block > kBand && scorer_.heads * divide_up(p_.queries, block) < 3 * workers_) block /= 2;
    const int64_t blocks = divide_up(p_.queries, block);
    parallel_ranges(workers_, scorer_.heads * blocks, [&](int worker, int64_t begin, int64_t end) {
      Tally<T> tallies[kMostQueries];
      for (int64_t task = begin; task < end; ++task) {
        // Later causal queries take longer, so they go first.
        const Range queries = block_of(blocks - 1 - task % blocks, block, p_.queries);
        const int64_t row = task / blocks * p_.queries + queries.first;
        const Range keys{0, p_.is_causal ? std::min(p_.keys, queries.end) : p_.keys};
        accumulate(scorer_.head(task / blocks), queries, keys, tallies, sums_of(row, worker), space_of(worker));
        finish(row, queries.size(), tallies, sums_of(row, worker));
      }
    });
  }

  /// For a few queries against many keys.
  void share_keys(int64_t parts) {
    const int64_t heads = scorer_.heads;
    const int64_t rows = heads * p_.queries, width = p_.value_width, blocks = divide_up(p_.keys, kKeyBlock);
    const Scratch<Tally<T>> tallies(parts * rows);
    const Scratch<T> sums(parts * rows * width);
    parallel_ranges(workers_, parts * heads, [&](int worker, int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const auto start = [&](int64_t part) { return std::min(part * blocks / parts * kKeyBlock, p_.keys); };
        accumulate(scorer_.head(task % heads), {0, p_.queries}, {start(task / heads), start(task / heads + 1)},
                   tallies.data() + task * p_.queries, sums.data() + task * p_.queries * width, space_of(worker));
      }
    });
    for (int64_t row = 0; row < rows; ++row) {
      T* const totals = sums_of(row, 0);
      std::fill_n(totals, width, 0);
      Tally<T> whole = kNoScores;
      for (int64_t i = row; i < parts * rows; i += rows) whole.peak = std::max(whole.peak, tallies.data()[i].peak);
      for (int64_t i = row; i < parts * rows; i += rows) {
        const T decay = std::exp(tallies.data()[i].peak - whole.peak);
        whole.sum += tallies.data()[i].sum * decay;
        for (int64_t j = 0; j < width; ++j) totals[j] += sums.data()[i * width + j] * decay;
      }
      finish(row, 1, &whole, totals);
    }
  }

  /// Sets a tally and a row of weighted sums of values for each query.
  void accumulate(const Head& head, Range queries, Range all_keys, Tally<T>* tallies, T* sums, T* space) const {
    const int64_t width = p_.value_width;
    std::fill_n(tallies, queries.size(), kNoScores);
    std::fill_n(sums, queries.size() * width, 0);
    const Matrix<T> rows = scorer_.read(head.query, queries, {0, p_.width}, space + at_.queries);
    // With one band, the keys have been used by the time that the values are read, and these take their place in L1.
    const int64_t value_place =
        at_.block + (queries.size() > kBand ? scorer_.widened_size(scorer_.block_keys, p_.width) : 0);
    for (int64_t first_key = all_keys.first; first_key < all_keys.end; first_key += kKeyBlock) {
      const Range keys{first_key, std::min(first_key + kKeyBlock, all_keys.end)};
      const Columns<T> prepared =
          scorer_.prepare(head.query, scorer_.read(head.key, keys, {0, p_.width}, space + at_.block), keys.size(),
                          p_.width, space + at_.key_columns);
      Matrix<T> block{};
      Panels<T> values{};
      for (int64_t i = p_.is_causal ? std::max(queries.first, first_key) : queries.first; i < queries.end; i += kBand) {
        const Band<T> band = scorer_.score(rows.from(i - queries.first, 0), {i, std::min(i + kBand, queries.end)}, keys,
                                           prepared, head.mask, space + at_.scores, space + at_.mask);
        if (block.data == nullptr) {
          block = scorer_.read(head.value, keys, {0, width}, space + value_place);
          values = scorer_.pack_for_queries(block, keys.size(), width, space + at_.value_rows);
        }
        T* const to = sums + (i - queries.first) * width;
        scorer_.loops.weigh(band, tallies + (i - queries.first), to, width);
        const int64_t done =
            values.data == block.data && band.rows == 1 ? scorer_.loops.mix(band.data, band.cols, block, width, to) : 0;
        if (done == width) continue;
        const Panels<T> rest{values.data + done, values.row, values.panel};
        scorer_.products.tiles({band.rows, width - done, band.cols, band.matrix(), rest, to + done, width, true});
      }
    }
  }

  void finish(int64_t first_row, int64_t rows, const Tally<T>* tallies, T* sums) {
    const int64_t width = p_.value_width;
    for (int64_t i = 0; i < rows; ++i) {
      const T share = tallies[i].sum == 0 ? 0 : 1 / tallies[i].sum;
      for (int64_t j = 0; j < width; ++j) sums[i * width + j] *= share;
      if (normalizers_ != nullptr) normalizers_[first_row + i] = {tallies[i].peak, share};
    }
    if (!scorer_.loops.all_finite(sums, rows * width)) is_finite_ = false;
    if (scorer_.is_narrow)
      gemm::narrow(p_.query.access.dtype, sums, rows * width, static_cast<std::uint16_t*>(out_) + first_row * width);
  }

  const Attention& p_;
  const Scorer<T> scorer_;
  void* const out_;
  Normalizer<T>* const normalizers_;
  const int workers_;
  const Places at_;
  const Scratch<T> scratch_;
  std::atomic<bool> is_finite_ = true;
};

}  // namespace
}  // namespace attention

bool attend(const Attention& problem, void* out, void* normalizers) {
  const InFloatMode for_exp(FloatMode::current().to_nearest());
  check_has_own_kernels("scaled_dot_product_attention", problem.query.access.dtype);
  return problem.query.access.dtype == float64 ? attention::Forward<double>(problem, out, normalizers).run()
                                               : attention::Forward<float>(problem, out, normalizers).run();
}

}  // namespace plait::cpu
