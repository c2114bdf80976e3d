// Winograd's F(2x2, 3x3) on pixels.

#include <atomic>

#include "backends/cpu/inference/layers.hpp"

namespace plait::cpu::inference {
namespace {

using conv::point_step, conv::Split;

constexpr int64_t kMostTiles = 16 * kTileRows;

class Tiling {
 public:
  Tiling(const Pixels& x, int64_t pixels, int64_t columns, const float* zeros)
      : x_(x),
        high_(divide_up(x.window.rows.output, 2)),
        wide_(divide_up(x.window.columns.output, 2)),
        count_(pixels / x.window.outputs() * high_ * wide_),
        columns_(columns),
        zeros_(zeros) {}

  int64_t count() const { return count_; }

  Tile operator[](int64_t number) const {
    const auto& [rows, columns] = x_.window;
    const int64_t image = number / wide_ / high_, top = number / wide_ % high_ * 2, left = number % wide_ * 2;
    Tile tile;
    for (int64_t i = 0; i < 16; ++i) {
      const int64_t row = rows.place(top, i / 4), column = columns.place(left, i % 4);
      const bool is_inside = row >= 0 && row < rows.input && column >= 0 && column < columns.input;
      tile.inputs[i] = is_inside ? x_.data + x_.start_of(image, row, column) : zeros_;
    }
    const int64_t first = (image * rows.output + top) * columns.output + left;
    for (int64_t i = 0; i < 4; ++i) {
      const bool is_inside = top + i / 2 < rows.output && left + i % 2 < columns.output;
      tile.places[i] = (first + (is_inside ? i / 2 * columns.output + i % 2 : 0)) * columns_;
    }
    return tile;
  }

 private:
  const Pixels& x_;
  int64_t high_, wide_, count_, columns_;
  const float* zeros_;
};

/// A worker's memory: the points of the input and of one panel of the output, and a pixel of zeros.
struct Workspace {
  explicit Workspace(const Layer& layer)
      : channels(layer.weights.rows / kPoints),
        panel_width(layer.simd.most_vectors * layer.simd.lanes),
        input_row(point_step(channels)),
        streams(layer.weights.rows * layer.columns * 4 > (512 << 10)) {
    constexpr int64_t kBytes = 384 << 10, kLeast = 9 * kTileRows;
    most_tiles = std::clamp(kBytes / (kPoints * 4 * (channels + panel_width)) / kTileRows * kTileRows,
                            streams ? kLeast : 2 * kTileRows, kMostTiles);
  }

  int64_t input_step(int64_t tiles) const { return point_step(tiles * input_row); }
  int64_t sum_step(int64_t tiles) const { return point_step(tiles * panel_width); }
  int64_t size() const { return kPoints * (input_step(most_tiles) + sum_step(most_tiles)) + input_row; }

  int64_t channels, panel_width, input_row;
  /// Whether the weights are too large for L2. Each task then reads them again, and so takes more tiles.
  bool streams;
  int64_t most_tiles;
};

}  // namespace

int64_t winograd_scratch(const Layer& layer) { return Workspace(layer).size(); }

bool convolve_by_winograd(const Layer& layer, const Share& share, const Pixels& x, float* scratch) {
  const Panels& panels = layer.panels;
  const Workspace space(layer);
  const int64_t channels = space.channels, input_row = space.input_row, panel_width = space.panel_width;
  const int64_t lanes = panels.lanes();
  const int workers = share.workers;
  const Links links = layer.epilogue.links(share.rows.first * layer.columns);
  float* const zeros = scratch + space.size() - input_row;
  std::fill_n(zeros, channels, 0.F);
  const Tiling tiling(x, share.rows.size, layer.columns, zeros);
  const int64_t fewest = divide_up(tiling.count(), space.most_tiles);
  const bool shares_panels = fewest < workers && panels.count() > 1;
  const Split down(tiling.count(), shares_panels ? fewest : round_up(fewest, workers), 2);
  const Split across(panels.count(), divide_up(workers, down.count), 1);
  const Split depths(channels, divide_up(channels, kDepth), 1);

  const int64_t input_step = space.input_step(down.most), sum_step = space.sum_step(down.most);
  std::atomic<bool> is_finite = true;
  conv::parallel_tasks(workers, down.count * across.count, [&](int worker, int64_t task) {
    if (!is_finite.load(std::memory_order_relaxed)) return;
    const auto [first, count] = down[task / across.count];
    const Part some = across[task % across.count];
    float* const inputs = scratch + worker * space.size();
    float* const sums = inputs + kPoints * input_step;
    Tile described[kMostTiles];
    Row rows[kMostTiles + kTileRows];
    for (int64_t i = 0; i < count; ++i) {
      described[i] = tiling[first + i];
      rows[i] = {i * input_row, i * panel_width, kAllPresent};
    }
    std::fill_n(rows + count, kTileRows, rows[count - 1]);
    const std::span<const Tile> tiles(described, count);
    layer.simd.transform_inputs(tiles, channels, {inputs, input_step, input_row});

    for (int64_t i = some.first; i < some.first + some.size; ++i) {
      const Panel panel = panels[i];
      const int64_t width = panel.vectors * lanes, offset = 0, first_vector = panels.first_vector(i);
      const float* weights = layer.weights.panel(panels, i);
      for (int64_t point = 0; point < kPoints; ++point) {
        for (int64_t j = 0; j < depths.count; ++j) {
          const auto [shift, length] = depths[j];
          const float* const next = weights + length * width;
          layer.simd.dense[panel.vectors - 1]({rows,
                                               count,
                                               inputs + point * input_step + shift,
                                               &offset,
                                               0,
                                               1,
                                               length,
                                               weights,
                                               {0, width - lanes, panel.vectors},
                                               sums + point * sum_step,
                                               j > 0,
                                               {},
                                               next,
                                               space.streams ? length * width * 4 : 0});
          weights = next;
        }
      }
      const std::vector<Stray>& all = layer.weights.strays;
      const std::span strays(std::ranges::lower_bound(all, first_vector, {}, &Stray::vector), all.end());
      if (!layer.simd.transform_products(tiles, {sums, sum_step, panel_width}, panel, strays, first_vector, links,
                                         share.y))
        is_finite.store(false, std::memory_order_relaxed);
    }
  });
  // The tiles of a task are no block of rows.
  if (is_finite) layer.epilogue.finish(share.rows, {0, layer.columns}, share.y);
  return is_finite;
}

}  // namespace plait::cpu::inference
