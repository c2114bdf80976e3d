#pragma once

#include <span>

#include "backends/cpu/convolution/phases.hpp"

namespace plait::cpu::conv {

/// Rows of the matrix that has a row for each channel and tap, and a column for each output.
struct Patches {
  const Phases* phases;
  std::span<const Piece> pieces;
  int64_t first_row;
  int64_t rows;
  /// From one row of the matrix to the next. A row may be overrun, so it is followed by the next or by slack.
  int64_t row_step;
};

/// The 16 matrices of a Winograd transform: element (i, j) of matrix `p` is `data[p * step + i * row + j]`.
template <class T>
struct Points {
  T* data;
  int64_t step;
  int64_t row;
};

/// The SIMD loops. They may overrun working memory by kSlack, but never a tensor.
struct Kernels {
  /// Copies a plane over a staged one whose padding is `fill` already. Memory may be read up to `end`.
  void (*stage)(const Phases& phases, const float* plane, const float* end, float fill, float* staged);
  /// The reverse, for whole phases; adds `bias`.
  void (*unstage)(const Phases& phases, const float* staged, float bias, float* plane);
  /// `to[i] = from[i] + bias`; they may be the same.
  void (*add_bias)(const float* from, float bias, int64_t count, float* to);

  void (*read_patches)(const Patches& patches, const float* staged, float* matrix);
  /// The rows are those of whole channels.
  void (*add_patches)(const Patches& patches, const float* matrix, float* staged);

  // One plane with one filter: the convolution and its two gradients. The last two add to their results.
  void (*filter)(const Phases& phases, const float* staged, const float* weights, float bias, float* y);
  void (*filter_transposed)(const Phases& phases, const float* y, const float* weights, float* staged);
  void (*correlate)(const Phases& phases, const float* staged, const float* y, float* weights);
  /// `taps`, which may be null, gets -1 where the maximum is minus infinity. Returns true only if it got none.
  bool (*maxima)(const Phases& phases, const float* staged, float* y, std::int32_t* taps);

  // Winograd's F(2x2, 3x3).
  /// Of `count` 3x3 filters, into one row.
  void (*transform_filters)(const float* filters, int64_t count, Points<float> to);
  /// Of the 4x4 tiles of `channels` staged planes, into a row for each.
  void (*transform_tiles)(const Phases& phases, std::span<const Piece> pieces, const float* staged, int64_t channels,
                          Points<float> to);
  /// Turns one row of `count` tiles into their upper and lower rows of outputs. Returns whether all are finite.
  bool (*transform_products)(Points<const float> from, int64_t count, float* upper, float* lower);
  /// The transpose of `transform_products`, for the 2x2 tiles of staged outputs; otherwise as `transform_tiles`.
  void (*transform_outputs)(const Phases& phases, std::span<const Piece> pieces, const float* staged, int64_t channels,
                            Points<float> to);
  /// The transpose of `transform_filters`. Returns whether all are finite.
  bool (*restore_filters)(Points<const float> from, int64_t count, float* filters);
};

/// Adding minus zero changes nothing, not even the sign of a zero.
inline float bias_of(const float* bias, int64_t channel) { return bias != nullptr ? bias[channel] : -0.F; }

/// The kernels for this processor.
const Kernels& kernels();

}  // namespace plait::cpu::conv
