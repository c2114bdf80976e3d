#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu::inference {

using gemm::kMostLanes, gemm::kTileRows;

/// One step of an epilogue that is taken while the sums are in registers.
struct Link {
  enum class Kind : std::uint8_t {
    // With a row, or if `operand` is null with `splat`.
    add,
    sub,
    mul,
    // With `splat`, which is not NaN.
    minimum,
    maximum,
    // `function(x)`, and `x * function(x)` as in SiLU and GELU.
    map,
    gate,
    // With a matrix that lies as the result does.
    add_matrix,
    mul_matrix
  };

  Kind kind;
  const float* operand = nullptr;
  float splat = 0;
  DenseLoop function = nullptr;
};

/// A row of the result, which for a convolution is a pixel.
struct Row {
  /// Where its input starts, and where it lies in the result.
  int64_t start, place;
  /// Bit `s % 64` is clear if segment `s` of its input is padding.
  std::uint64_t present;
};
inline constexpr std::uint64_t kAllPresent = ~std::uint64_t{0};

/// The most terms in one chain of roundings.
inline constexpr int64_t kDepth = gemm::kTileDepth;

/// Columns of the result that a tile's registers hold. The last vector starts at `last`, and may overlap the one before
/// it, so that ragged edges need no masks.
struct Panel {
  int64_t first, last;
  int64_t vectors;
};

/// Takes rows through one panel of packed weights, for one block of the terms. The input of a row is `segments` runs of
/// `length` floats: for a convolution its taps, which are read where they lie.
struct Sweep {
  /// `count` of them, followed by kTileRows copies of the last.
  const Row* rows;
  int64_t count;
  const float* x;
  /// Of each segment from the start of a row.
  const int64_t* offsets;
  int64_t first_segment, segments, length;
  /// A row of the panel for each term.
  const float* weights;
  Panel panel;
  float* sums;
  bool accumulates;
  std::span<const Link> links;
  /// What a later sweep will read, which this one prefetches.
  const float* next;
  int64_t next_bytes;
};

/// A 2x2 tile of outputs, for Winograd's method.
struct Tile {
  /// The 4x4 pixels that it reads.
  const float* inputs[16];
  /// Those outside the image repeat the first.
  int64_t places[4];
};

/// Filters that are left to the direct method: those of one input channel for one vector of outputs.
struct Stray {
  int64_t vector, channel;
  float taps[9][kMostLanes];
};

inline constexpr int64_t kPoints = 16;

/// The kPoints matrices of a transform, with a row for each tile.
struct Points {
  float* data;
  int64_t step, row;
};

struct Kernels {
  int64_t lanes, most_vectors;
  /// By the vectors of the panel, less one.
  void (*dense[4])(const Sweep& sweep);
  /// Each column reads its own float of each segment, whose `length` is ignored.
  void (*depthwise[4])(const Sweep& sweep);
  /// Writes `count` pixels from a row of each of three planes.
  void (*interleave_three)(const float* from, int64_t plane, int64_t count, float* to);
  /// `channels` is at least `lanes`.
  void (*transform_inputs)(std::span<const Tile> tiles, int64_t channels, Points to);
  /// Adds the `strays`, whose vectors count from `first_vector`. Returns whether all are finite before the `links`.
  bool (*transform_products)(std::span<const Tile> tiles, Points from, Panel panel, std::span<const Stray> strays,
                             int64_t first_vector, std::span<const Link> links, float* y);
};

/// Null on processors without fused multiply-add.
const Kernels* kernels();

}  // namespace plait::cpu::inference
