#pragma once

#include "backends/gpu/launcher.hpp"

// The tiled product, for any way of reading its right operand.
namespace plait::gpu {

/// The three matrices, and the row and column at which a tile begins.
inline constexpr int kTileOperands = 5;

/// Appends the two that go from tile to tile of an `m` by `n` result.
void add_tile_axes(Axes& axes, int64_t m, int64_t n, int64_t left_line, int64_t right_line);

/// `stage_right` is a statement that fills `columns` with 16 terms from `k` on. `result` is made of `total[i]`.
Code write_tiles(DType dtype, const std::string& stage_right, const std::string& result);

}  // namespace plait::gpu
