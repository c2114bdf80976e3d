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

/// `count` tiles in pixels of `channels`. `places` has the offset of each pixel of each tile, in row-major order.
struct Tiles {
  const std::int32_t* places;
  int64_t count;
  int64_t channels;
};

/// `count` 3x3 filters for each of `channels`: tap `t` of filter `i` is the row at `data + (9 * i + t) * row`.
struct Filters {
  float* data;
  int64_t row;
  int64_t count;
  int64_t channels;
};

/// For each output channel, sums over its 3x3 filters, of the least and the greatest magnitude among a filter's taps.
struct Spreads {
  /// No panel is wider.
  static constexpr int64_t kChannels = 4 * kSlack;

  float least[kChannels], greatest[kChannels];
  /// Each term times the greatest, so that the filters that matter most count most.
  float weighted_least[kChannels], weighted_greatest[kChannels];
};

/// What a survey finds in one row of Filters.
struct RowSurvey {
  /// Whether the greatest tap of one of its filters is over `stray_ratio` times the least.
  bool has_stray;
  /// Whether the greatest taps of its filters together dwarf the least.
  bool is_uneven;
};

/// A box of pixels, each with its `channels` together. Those are at least kSlack.
struct PixelBox {
  const float* first;
  int64_t height, width, channels, row_step;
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

  // One plane with one filter: the convolution and its two gradients. The last two add to their results,
  // and may read `y` up to `end`.
  void (*filter)(const Phases& phases, const float* staged, const float* weights, float bias, float* y);
  void (*filter_transposed)(const Phases& phases, const float* y, const float* end, const float* weights,
                            float* staged);
  void (*correlate)(const Phases& phases, const float* staged, const float* y, const float* end, float* weights);
  /// `taps`, which may be null, gets -1 where the maximum is minus infinity. Returns true only if it got none.
  bool (*maxima)(const Phases& phases, const float* staged, float* y, std::int32_t* taps);
  // One plane in 2x2 windows at stride 2, and the gradient, which leaves alone an odd last row or column.
  void (*halved_maxima)(const Window& window, const float* x, float* y, std::int32_t* taps);
  void (*send_to_halved_taps)(const Window& window, const float* y, const std::int32_t* taps, float* x);
  // For each channel, in row-major order.
  void (*maximum_of_box)(const PixelBox& box, float* y);
  void (*sum_of_box)(const PixelBox& box, float* y);

  // Winograd's F(2x2, 3x3). The points have a row for each filter or tile, and a column for each channel.
  /// Adds to `spreads`, and fills one of `rows` for each of `filters.count`.
  void (*survey_filters)(const Filters& filters, float stray_ratio, Spreads& spreads, RowSurvey* rows);
  void (*transform_filters)(const Filters& filters, Points<float> to);
  /// Of 4x4 tiles of inputs.
  void (*transform_tiles)(Tiles tiles, const float* pixels, Points<float> to);
  /// Into 2x2 tiles of outputs. Returns whether all are finite before `biases` are added.
  bool (*transform_products)(Tiles tiles, Points<const float> from, const float* biases, float* pixels);
  /// The transpose of `transform_products`.
  void (*transform_outputs)(Tiles tiles, const float* pixels, Points<float> to);
  /// The transpose of `transform_filters`. Returns whether all are finite.
  bool (*restore_filters)(Points<const float> from, const Filters& filters);
};

/// Adding minus zero changes nothing, not even the sign of a zero.
inline float bias_of(const float* bias, int64_t channel) { return bias != nullptr ? bias[channel] : -0.F; }

/// The kernels for this processor.
const Kernels& kernels();

}  // namespace plait::cpu::conv
