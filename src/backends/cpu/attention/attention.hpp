#pragma once

// Attention, a block of scores at a time, so that memory grows with the length and not with its square. It works in
// the query's compute type, to which half precision is widened a block at a time.

#include "ir/backend.hpp"

namespace plait::cpu {

/// No size is 0.
struct Attention {
  /// A matrix for each index of `batch`; its strides are the last two.
  struct Matrices {
    Access access;
    /// How many neighbours along the last dimension of `batch` share one matrix.
    int64_t run = 1;
  };

  Shape batch;
  int64_t queries, keys, width, value_width;
  Matrices query, key, value;
  /// bool, float32 or the query's dtype. Its memory is null if there is none.
  Matrices mask;
  double scale;
  bool is_causal;
};

/// What turns a query's scores into its weights: `exp(score - peak) * share`. One logarithm would not do, because a
/// mask may add a huge number to every score.
template <class T>
struct Normalizer {
  T peak, share;
};

/// Dense and of the compute type, with a matrix for each index of the batch.
struct AttentionGradients {
  void *query, *key, *value;
};

// Where a NaN or an infinity spreads depends on products that these skip. So each returns false if one may have
// mattered, and its results are then of no use.

/// `out` is dense and of the query's dtype. `normalizers`, unless null, has room for each of its rows.
[[nodiscard]] bool attend(const Attention& problem, void* out, void* normalizers);
/// `out` and `normalizers` are what `attend` gave, and `gradient` is that of `out`.
[[nodiscard]] bool attend_backward(const Attention& problem, const Attention::Matrices& out, const void* normalizers,
                                   const Attention::Matrices& gradient, const AttentionGradients& results);

}  // namespace plait::cpu
