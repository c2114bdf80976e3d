#include <atomic>
#include <utility>

#include "backends/cpu/attention/scorer.hpp"
#include "backends/cpu/memory.hpp"
#include "core/float_mode.hpp"

namespace plait::cpu {
namespace attention {
namespace {

constexpr int64_t kQueryBlock = 4 * kBand;

/// A pair of blocks adds to the gradients of its queries and of its keys. So that threads can share a head, its blocks
/// of each are dealt into groups, and in each round every group of keys meets a different group of queries.
class Backward : Scorer {
 public:
  Backward(const Attention& problem, const float* out, const Normalizer* normalizers,
           const Attention::Matrices& gradient, const AttentionGradients& results)
      : Scorer(problem),
        out_(out),
        normalizers_(normalizers),
        gradient_(gradient),
        results_(results),
        query_blocks_(divide_up(p.queries, kQueryBlock)),
        key_blocks_(divide_up(p.keys, kKeyBlock)),
        groups_(count_groups()),
        levels_(heads * p.queries) {}

  bool run() {
    const int threads = workers(5);
    const Places places = lay_out();
    const Scratch<float> scratch(places.end * threads);
    for (int64_t round = 0; round < groups_; ++round) {
      parallel_ranges(threads, heads * groups_, [&](int worker, int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t index = task / groups_, key_group = task % groups_, query_group = (key_group + round) % groups_;
          if (round == 0) start(index, key_group);
          meet(index, query_group, key_group, places, scratch.data() + worker * places.end);
          if (round == groups_ - 1) check(index, query_group, key_group);
        }
      });
    }
    return is_finite_;
  }

 private:
  /// Where things lie in a worker's scratch space.
  struct Places {
    int64_t key_columns, value_columns, key_rows, query_rows, gradient_rows, weights, slopes, end;
  };

  Places lay_out() const {
    const int64_t rows = std::min(kQueryBlock, p.queries);
    int64_t used = 0;
    const auto take = [&](int64_t size) { return std::exchange(used, used + size); };
    return {take(packed_size(p.width, block_keys)),
            take(packed_size(p.value_width, block_keys)),
            take(packed_size(block_keys, p.width)),
            take(packed_size(rows, p.width)),
            take(packed_size(rows, p.value_width)),
            take(rows * stride),
            take(rows * stride),
            used};
  }

  /// This sets the order of the sums, so it follows from the shape alone.
  int64_t count_groups() const {
    constexpr int64_t kEnoughTasks = 8;
    return std::min({divide_up(kEnoughTasks, heads), query_blocks_, key_blocks_});
  }

  template <class F>
  void for_query_blocks(int64_t group, const F& f) const {
    for (int64_t i = group; i < query_blocks_; i += groups_) f(block_of(i, kQueryBlock, p.queries));
  }
  template <class F>
  void for_key_blocks(int64_t group, const F& f) const {
    for (int64_t i = group; i < key_blocks_; i += groups_) f(block_of(i, kKeyBlock, p.keys));
  }

  float* of_query(int64_t index, int64_t i) const { return results_.query + (index * p.queries + i) * p.width; }
  float* of_key(int64_t index, int64_t j) const { return results_.key + (index * p.keys + j) * p.width; }
  float* of_value(int64_t index, int64_t j) const { return results_.value + (index * p.keys + j) * p.value_width; }

  void start(int64_t index, int64_t group) const {
    const Matrix gradient = matrix(gradient_, index);
    for_query_blocks(group, [&](Range queries) {
      std::fill_n(of_query(index, queries.first), queries.size() * p.width, 0);
      const int64_t row = index * p.queries + queries.first;
      loops.dot_rows(gradient.from(queries.first, 0), out_ + row * p.value_width, queries.size(), p.value_width,
                     levels_.data() + row);
    });
    for_key_blocks(group, [&](Range keys) {
      std::fill_n(of_key(index, keys.first), keys.size() * p.width, 0);
      std::fill_n(of_value(index, keys.first), keys.size() * p.value_width, 0);
    });
  }

  void meet(int64_t index, int64_t query_group, int64_t key_group, const Places& at, float* space) const {
    const Head inputs = head(index);
    const Matrix gradient = matrix(gradient_, index);
    const int64_t width = p.width, value_width = p.value_width;
    for_key_blocks(key_group, [&](Range keys) {
      if (p.is_causal && keys.first >= p.queries) return;
      const Columns prepared = prepare(inputs.query, inputs.key, keys, width, space + at.key_columns);
      const Columns values = prepare(gradient, inputs.value, keys, value_width, space + at.value_columns);
      const Panels key_rows = pack_for_queries(inputs.key.from(keys.first, 0), keys.size(), width, space + at.key_rows);
      for_query_blocks(query_group, [&](Range queries) {
        if (p.is_causal && queries.end <= keys.first) return;
        for (int64_t i = queries.first; i < queries.end; i += kBand) {
          const int64_t place = (i - queries.first) * stride, row = index * p.queries + i;
          const Band band =
              score(inputs, {i, std::min(i + kBand, queries.end)}, keys, prepared, space + at.weights + place);
          float* const slopes = space + at.slopes + place;
          values.multiply({band.rows, band.cols, value_width, gradient.from(i, 0), values.data, slopes, stride, false});
          loops.differentiate(band, slopes, normalizers_ + row, levels_.data() + row, p.scale);
          products.tiles({band.rows, width, band.cols, {slopes, stride, 1}, key_rows, of_query(index, i), width, true});
        }
        add_to_keys(queries, keys, space + at.weights, gradient, value_width, space + at.gradient_rows,
                    of_value(index, 0));
        add_to_keys(queries, keys, space + at.slopes, inputs.query, width, space + at.query_rows, of_key(index, 0));
      });
    });
  }

  /// `sums[keys] += factors^T @ rows[queries]`. A causal band of keys skips the queries before it, which gave it no
  /// factors.
  void add_to_keys(Range queries, Range keys, const float* factors, Matrix rows, int64_t width, float* space,
                   float* sums) const {
    const Panels packed = pack(rows.from(queries.first, 0), queries.size(), width, space);
    const int64_t end = p.is_causal ? std::min(keys.end, queries.end) : keys.end;
    for (int64_t j = keys.first; j < end; j += kBand) {
      const int64_t skipped = p.is_causal ? std::max<int64_t>(j - queries.first, 0) : 0;
      products.tiles({std::min(kBand, end - j),
                      width,
                      queries.size() - skipped,
                      Matrix{factors, 1, stride}.from(j - keys.first, skipped),
                      {packed.data + skipped * packed.row, packed.row, packed.panel},
                      sums + j * width,
                      width,
                      true});
    }
  }

  void check(int64_t index, int64_t query_group, int64_t key_group) {
    const auto check_rows = [&](const float* first, int64_t count) {
      if (!loops.all_finite(first, count)) is_finite_ = false;
    };
    for_query_blocks(query_group,
                     [&](Range queries) { check_rows(of_query(index, queries.first), queries.size() * p.width); });
    for_key_blocks(key_group, [&](Range keys) {
      check_rows(of_key(index, keys.first), keys.size() * p.width);
      check_rows(of_value(index, keys.first), keys.size() * p.value_width);
    });
  }

  const float* const out_;
  const Normalizer* const normalizers_;
  const Attention::Matrices& gradient_;
  const AttentionGradients results_;
  const int64_t query_blocks_, key_blocks_, groups_;
  /// Each query's result times its gradient.
  const Scratch<float> levels_;
  std::atomic<bool> is_finite_ = true;
};

static_assert(kKeyBlock % kQueryBlock == 0, "a causal block of queries must not straddle the start of a block of keys");

}  // namespace
}  // namespace attention

bool attend_backward(const Attention& problem, const float* out, const Normalizer* normalizers,
                     const Attention::Matrices& gradient, const AttentionGradients& results) {
  const InFloatMode for_exp(FloatMode::current().to_nearest());
  return attention::Backward(problem, out, normalizers, gradient, results).run();
}

}  // namespace plait::cpu
