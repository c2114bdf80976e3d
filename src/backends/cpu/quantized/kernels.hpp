#pragma once

#include <array>
#include <cstdint>

#include "core/block_formats.hpp"

namespace plait::cpu::quantized {

/// The rows of a weight that are interleaved, so that each has a 32-bit lane.
inline constexpr int kPanelRows = 16;
inline constexpr int kStepLength = 32;
inline constexpr int kMostTileRows = 6, kMostTileColumns = 2 * kPanelRows;

/// 32 activations, rounded to within ±127.
struct Step {
  std::int8_t codes[kStepLength];
  float scale;
  /// For each group of weights that they meet: what cancels the zero of its codes, or what multiplies its minimum.
  union {
    std::int32_t offset;
    float sum;
  } terms[2];
};

/// A group of each row of a panel is unpacked to its scales, its minima if the format has them, and a byte for each
/// code.
constexpr std::int64_t unpacked_bytes(int group, bool has_minimum) {
  return kPanelRows * (group + (has_minimum ? 8 : 4));
}

/// Adds the products of some rows of activations and of weights to `from`, and stores those sums.
struct Tile {
  /// If unpacked, group by group and within that panel by panel. Otherwise panels, that are `next_panel` bytes apart.
  const std::byte* weights;
  std::int64_t next_panel;
  /// Step by step, and within that `Kernels::tile_rows` rows.
  const Step* steps;
  std::int64_t step_count;
  const float* from;
  std::int64_t from_row;
  float* out;
  std::int64_t out_row;
  /// Each step prefetches this many cache lines, from `ahead` on.
  const std::byte* ahead;
  std::int64_t lines;
};

/// Both ways to multiply give the same bits, and so does every instruction set.
struct FormatKernels {
  /// Of the codes as the kernels take them.
  int zero;
  /// The 16 sums of one row of activations and a panel, which is read where it lies.
  void (*dot)(const std::byte* panel, std::int64_t blocks, const Step* steps, const float* from, float* out);
  /// The groups go `stride` bytes apart. Null if the tiles read the panels where they lie.
  void (*unpack)(const std::byte* panel, std::int64_t blocks, std::byte* to, std::int64_t stride);
  /// For `tile_rows` rows, and for half as many.
  void (*tiles[2])(const Tile& tile);
};

struct Kernels {
  const char* name;
  int tile_rows, tile_panels;
  /// Rounds `count` whole steps of one row, for a kernel of `format`. They go `stride` Steps apart.
  void (*round)(const float* x, std::int64_t count, const BlockTraits& format, int zero, Step* to, std::int64_t stride);
  std::array<FormatKernels, std::size(kBlockFormats)> formats;
};

/// The sets that this processor can run, best first and then null. Without FMA there is none.
using KernelSets = std::array<const Kernels*, 3>;
KernelSets kernel_sets();

}  // namespace plait::cpu::quantized
