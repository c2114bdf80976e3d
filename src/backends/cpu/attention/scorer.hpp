#pragma once

// What the forward and backward passes share. Both get their scores here, in the same blocks and bands, because a
// large score that differed in its last bit would give a very different weight.

#include "backends/cpu/attention/kernels.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::attention {

using Panels = gemm::Panels<const float>;

/// The queries that are scored together. A causal band skips the keys that none of its queries sees.
inline constexpr int64_t kBand = 4 * gemm::kTileRows;
/// The keys that are packed together: whole bands, and whole panels on every target.
inline constexpr int64_t kKeyBlock = 192;

/// The indices from `first` up to `end`.
struct Range {
  int64_t first, end;

  int64_t size() const { return end - first; }
};

/// Block number `index` of `count` things.
inline Range block_of(int64_t index, int64_t block, int64_t count) {
  return {index * block, std::min((index + 1) * block, count)};
}

/// The matrices at one index of the batch.
struct Head {
  Matrix query, key, value;
  /// In elements.
  int64_t mask_offset;
};

/// The transposed right operand of a product, and the kernel that reads it.
struct Columns {
  Panels data;
  void (*multiply)(const gemm::Block<float>& block);
};

class Scorer {
 public:
  explicit Scorer(const Attention& problem);

  Matrix matrix(const Attention::Matrices& matrices, int64_t head) const;
  Head head(int64_t index) const;
  /// How many threads `products` matrix products for each head deserve.
  int workers(int products) const;

  /// The floats that `pack` needs.
  int64_t packed_size(int64_t rows, int64_t cols) const { return round_up(rows * round_up(cols, panel_), kPadding); }
  Panels pack(Matrix from, int64_t rows, int64_t cols, float* space) const;
  /// `from` in place, if its rows are contiguous and too few queries read it to repay packing.
  Panels pack_for_queries(Matrix from, int64_t rows, int64_t cols, float* space) const;
  /// The `keys` of `rows`, which are `width` wide, for products with rows of `left`. `space` has
  /// `packed_size(width, block_keys)` floats.
  Columns prepare(Matrix left, Matrix rows, Range keys, int64_t width, float* space) const;

  /// Scaled and masked, in rows that are `stride` apart. The first query sees the first key.
  Band score(const Head& head, Range queries, Range keys, const Columns& prepared, float* space) const;

  const Attention& p;
  const Kernels& loops;
  const gemm::Kernels<float>& products;
  const int64_t heads;
  /// The most keys in a block.
  const int64_t block_keys;
  const int64_t stride;

 private:
  static constexpr int64_t kPadding = gemm::kMostLanes;

  int64_t offset(const Attention::Matrices& matrices, int64_t head) const;

  const int64_t panel_;
  const bool has_few_queries_;
};

}  // namespace plait::cpu::attention
