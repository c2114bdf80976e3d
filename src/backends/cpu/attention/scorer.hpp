#pragma once

// What the forward and backward passes share. Both get their scores here, in the same blocks and bands, because a
// large score that differed in its last bit would give a very different weight.

#include <utility>

#include "backends/cpu/attention/kernels.hpp"
#include "backends/cpu/matmul/operand.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::attention {

template <class T>
using Panels = gemm::Panels<const T>;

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

/// A matrix in any of the dtypes that an operand may have.
struct Stored : gemm::Operand {
  DType dtype;
};

/// The matrices at one index of the batch.
struct Head {
  Stored query, key, value, mask;
};

/// The transposed right operand of a product, and the kernel that reads it.
template <class T>
struct Columns {
  Panels<T> data;
  void (*multiply)(const gemm::Block<T>& block);
};

/// Hands out places in a worker's scratch space, each aligned for vectors.
struct Allotment {
  int64_t take(int64_t size) { return std::exchange(used, used + round_up(size, gemm::kMostLanes)); }

  int64_t used = 0;
};

/// `T` is the compute type.
template <class T>
class Scorer {
 public:
  explicit Scorer(const Attention& problem);

  Stored matrix(const Attention::Matrices& matrices, int64_t head) const;
  Head head(int64_t index) const;
  /// How many threads `products` matrix products for each head deserve.
  int workers(int products) const;

  /// The elements that `read` needs for any operand but the mask.
  int64_t widened_size(int64_t rows, int64_t cols) const { return is_half(p.key.access.dtype) ? rows * cols : 0; }
  /// A block of `from`: in place, or if that is in half precision widened into `space`.
  Matrix<T> read(const Stored& from, Range rows, Range cols, T* space) const;

  /// The elements that `pack` needs.
  int64_t packed_size(int64_t rows, int64_t cols) const { return rows * round_up(cols, panel_); }
  Panels<T> pack(Matrix<T> from, int64_t rows, int64_t cols, T* space) const;
  /// `from` in place, if its rows are contiguous and too few queries read it to repay packing.
  Panels<T> pack_for_queries(Matrix<T> from, int64_t rows, int64_t cols, T* space) const;
  /// The `keys` rows of `block`, which are `width` wide, for products with what `read` gives of `left`. `space` has
  /// `packed_size(width, block_keys)` elements.
  Columns<T> prepare(const Stored& left, Matrix<T> block, int64_t keys, int64_t width, T* space) const;

  /// The elements that `score` needs to widen a mask.
  int64_t mask_size() const { return is_half(p.mask.access.dtype) ? kBand * block_keys : 0; }
  /// The scores of `rows`, which are the `queries`: scaled and masked, in rows that are `stride` apart. The first query
  /// sees the first key.
  Band<T> score(Matrix<T> rows, Range queries, Range keys, const Columns<T>& prepared, const Stored& mask, T* space,
                T* mask_space) const;

  const Attention& p;
  const Kernels<T>& loops;
  const gemm::Kernels<T>& products;
  const bool is_narrow;
  const T scale;
  const int64_t heads;
  /// The most keys in a block.
  const int64_t block_keys;
  const int64_t stride;

 private:
  static constexpr int64_t kPadding = gemm::kMostLanes;

  const int64_t panel_;
  const bool has_few_queries_;
};

}  // namespace plait::cpu::attention
