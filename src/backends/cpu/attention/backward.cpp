#include <atomic>

#include "backends/cpu/attention/scorer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace attention {
namespace {

constexpr int64_t kQueryBlock = 4 * kBand;

/// A pair of blocks adds to the gradients of its queries and of its keys. So that threads can share a head, its blocks
/// of each are dealt into groups, and in each round every group of keys meets a different group of queries.
template <class T>
class Backward {
 public:
  Backward(const Attention& problem, const Attention::Matrices& out, const void* normalizers,
           const Attention::Matrices& gradient, const AttentionGradients& results)
      : p_(problem),
        scorer_(problem),
        out_(out),
        normalizers_(static_cast<const Normalizer<T>*>(normalizers)),
        gradient_(gradient),
        results_(results),
        query_blocks_(divide_up(p_.queries, kQueryBlock)),
        key_blocks_(divide_up(p_.keys, kKeyBlock)),
        groups_(count_groups()),
        at_(lay_out()),
        levels_(scorer_.heads * p_.queries) {}

  bool run() {
    const int threads = scorer_.workers(5);
    const Scratch<T> scratch(at_.end * threads);
    for (int64_t round = 0; round < groups_; ++round) {
      parallel_ranges(threads, scorer_.heads * groups_, [&](int worker, int64_t begin, int64_t end) {
        T* const space = scratch.data() + worker * at_.end;
        for (int64_t task = begin; task < end; ++task) {
          const int64_t index = task / groups_, key_group = task % groups_, query_group = (key_group + round) % groups_;
          if (round == 0) start(index, key_group, space);
          meet(index, query_group, key_group, space);
          if (round == groups_ - 1) check(index, query_group, key_group);
        }
      });
    }
    return is_finite_;
  }

 private:
  /// Where things lie in a worker's scratch space. Those after the slopes are for half precision alone.
  struct Places {
    int64_t key_columns, value_columns, key_rows, query_rows, gradient_rows, weights, slopes;
    int64_t keys, values, queries, gradient, out, mask, end;
  };

  Places lay_out() const {
    const int64_t rows = std::min(kQueryBlock, p_.queries), keys = scorer_.block_keys;
    Allotment space;
    return {space.take(scorer_.packed_size(p_.width, keys)),
            space.take(scorer_.packed_size(p_.value_width, keys)),
            space.take(scorer_.packed_size(keys, p_.width)),
            space.take(scorer_.packed_size(rows, p_.width)),
            space.take(scorer_.packed_size(rows, p_.value_width)),
            space.take(rows * scorer_.stride),
            space.take(rows * scorer_.stride),
            space.take(scorer_.widened_size(keys, p_.width)),
            space.take(scorer_.widened_size(keys, p_.value_width)),
            space.take(scorer_.widened_size(rows, p_.width)),
            space.take(scorer_.widened_size(rows, p_.value_width)),
            space.take(scorer_.widened_size(rows, p_.value_width)),
            space.take(scorer_.mask_size()),
            space.used};
  }

  /// This sets the order of the sums, so it follows from the shape alone.
  int64_t count_groups() const {
    constexpr int64_t kEnoughTasks = 8;
    return std::min({divide_up(kEnoughTasks, scorer_.heads), query_blocks_, key_blocks_});
  }

  template <class F>
  void for_query_blocks(int64_t group, const F& f) const {
    for (int64_t i = group; i < query_blocks_; i += groups_) f(block_of(i, kQueryBlock, p_.queries));
  }
  template <class F>
  void for_key_blocks(int64_t group, const F& f) const {
    for (int64_t i = group; i < key_blocks_; i += groups_) f(block_of(i, kKeyBlock, p_.keys));
  }

  T* of_query(int64_t index, int64_t i) const {
    return static_cast<T*>(results_.query) + (index * p_.queries + i) * p_.width;
  }
  T* of_key(int64_t index, int64_t j) const { return static_cast<T*>(results_.key) + (index * p_.keys + j) * p_.width; }
  T* of_value(int64_t index, int64_t j) const {
    return static_cast<T*>(results_.value) + (index * p_.keys + j) * p_.value_width;
  }

  void start(int64_t index, int64_t group, T* space) const {
    const Stored gradient = scorer_.matrix(gradient_, index), out = scorer_.matrix(out_, index);
    for_query_blocks(group, [&](Range queries) {
      std::fill_n(of_query(index, queries.first), queries.size() * p_.width, 0);
      scorer_.loops.dot_rows(scorer_.read(gradient, queries, {0, p_.value_width}, space + at_.gradient),
                             scorer_.read(out, queries, {0, p_.value_width}, space + at_.out), queries.size(),
                             p_.value_width, levels_.data() + index * p_.queries + queries.first);
    });
    for_key_blocks(group, [&](Range keys) {
      std::fill_n(of_key(index, keys.first), keys.size() * p_.width, 0);
      std::fill_n(of_value(index, keys.first), keys.size() * p_.value_width, 0);
    });
  }

  void meet(int64_t index, int64_t query_group, int64_t key_group, T* space) const {
    const Head inputs = scorer_.head(index);
    const Stored all_given = scorer_.matrix(gradient_, index);
    const int64_t width = p_.width, value_width = p_.value_width, stride = scorer_.stride;
    for_key_blocks(key_group, [&](Range keys) {
      if (p_.is_causal && keys.first >= p_.queries) return;
      // What no causal query sees is not read, so it need not be finite.
      if (p_.is_causal) keys.end = std::min(keys.end, p_.queries);
      const Matrix<T> key_block = scorer_.read(inputs.key, keys, {0, width}, space + at_.keys);
      const Matrix<T> value_block = scorer_.read(inputs.value, keys, {0, value_width}, space + at_.values);
      const Columns<T> prepared = scorer_.prepare(inputs.query, key_block, keys.size(), width, space + at_.key_columns);
      const Columns<T> values =
          scorer_.prepare(all_given, value_block, keys.size(), value_width, space + at_.value_columns);
      const Panels<T> key_rows = scorer_.pack_for_queries(key_block, keys.size(), width, space + at_.key_rows);
      for_query_blocks(query_group, [&](Range queries) {
        if (p_.is_causal && queries.end <= keys.first) return;
        const Matrix<T> rows = scorer_.read(inputs.query, queries, {0, width}, space + at_.queries);
        const Matrix<T> given = scorer_.read(all_given, queries, {0, value_width}, space + at_.gradient);
        for (int64_t i = queries.first; i < queries.end; i += kBand) {
          const int64_t done = i - queries.first, row = index * p_.queries + i;
          const Band<T> band = scorer_.score(rows.from(done, 0), {i, std::min(i + kBand, queries.end)}, keys, prepared,
                                             inputs.mask, space + at_.weights + done * stride, space + at_.mask);
          T* const slopes = space + at_.slopes + done * stride;
          values.multiply({band.rows, band.cols, value_width, given.from(done, 0), values.data, slopes, stride, false});
          scorer_.loops.differentiate(band, slopes, normalizers_ + row, levels_.data() + row, scorer_.scale);
          scorer_.products.tiles(
              {band.rows, width, band.cols, {slopes, stride, 1}, key_rows, of_query(index, i), width, true});
        }
        add_to_keys(queries, keys, space + at_.weights, given, value_width, space + at_.gradient_rows,
                    of_value(index, 0));
        add_to_keys(queries, keys, space + at_.slopes, rows, width, space + at_.query_rows, of_key(index, 0));
      });
    });
  }

  /// `sums[keys] += factors^T @ rows`. A causal band of keys skips the queries before it, which gave it no factors.
  void add_to_keys(Range queries, Range keys, const T* factors, Matrix<T> rows, int64_t width, T* space,
                   T* sums) const {
    const Panels<T> packed = scorer_.pack(rows, queries.size(), width, space);
    const int64_t end = p_.is_causal ? std::min(keys.end, queries.end) : keys.end;
    for (int64_t j = keys.first; j < end; j += kBand) {
      const int64_t skipped = p_.is_causal ? std::max<int64_t>(j - queries.first, 0) : 0;
      scorer_.products.tiles({std::min(kBand, end - j),
                              width,
                              queries.size() - skipped,
                              Matrix<T>{factors, 1, scorer_.stride}.from(j - keys.first, skipped),
                              {packed.data + skipped * packed.row, packed.row, packed.panel},
                              sums + j * width,
                              width,
                              true});
    }
  }

  void check(int64_t index, int64_t query_group, int64_t key_group) {
    const auto check_rows = [&](const T* first, int64_t count) {
      if (!scorer_.loops.all_finite(first, count)) is_finite_ = false;
    };
    for_query_blocks(query_group,
                     [&](Range queries) { check_rows(of_query(index, queries.first), queries.size() * p_.width); });
    for_key_blocks(key_group, [&](Range keys) {
      check_rows(of_key(index, keys.first), keys.size() * p_.width);
      check_rows(of_value(index, keys.first), keys.size() * p_.value_width);
    });
  }

  const Attention& p_;
  const Scorer<T> scorer_;
  const Attention::Matrices& out_;
  const Normalizer<T>* const normalizers_;
  const Attention::Matrices& gradient_;
  const AttentionGradients results_;
  const int64_t query_blocks_, key_blocks_, groups_;
  const Places at_;
  /// Each query's result times its gradient.
  const Scratch<T> levels_;
  std::atomic<bool> is_finite_ = true;
};

static_assert(kKeyBlock % kQueryBlock == 0, "a causal block of queries must not straddle the start of a block of keys");

}  // namespace
}  // namespace attention

bool attend_backward(const Attention& problem, const Attention::Matrices& out, const void* normalizers,
                     const Attention::Matrices& gradient, const AttentionGradients& results) {
  const InFloatMode for_exp(FloatMode::current().to_nearest());
  check_has_own_kernels("scaled_dot_product_attention", problem.query.access.dtype);
  return problem.query.access.dtype == float64
             ? attention::Backward<double>(problem, out, normalizers, gradient, results).run()
             : attention::Backward<float>(problem, out, normalizers, gradient, results).run();
}

}  // namespace plait::cpu
