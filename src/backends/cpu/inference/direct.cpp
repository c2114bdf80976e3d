// Products, and convolution by the direct method, which is a product whose rows are read from several places.

#include <algorithm>

#include "backends/cpu/inference/layers.hpp"
#include "backends/cpu/inference/tasks.hpp"
#include "backends/cpu/inference/windows.hpp"
#include "backends/cpu/matmul/plan.hpp"

namespace plait::cpu::inference {
namespace {

using conv::Split;

/// Terms that are summed in one chain: some whole segments, or a piece of one.
struct Terms {
  int64_t first_segment, segments, shift, length;
  /// The first one's row in a packed panel.
  int64_t first;
};

InlineVector<Terms, 32> blocks_of(const Windows& windows) {
  InlineVector<Terms, 32> blocks;
  const int64_t segments = std::ssize(windows.offsets), length = windows.length;
  const Split groups(segments, divide_up(segments, std::max<int64_t>(kDepth / length, 1)), 1);
  for (int64_t i = 0; i < groups.count; ++i) {
    const auto [first, count] = groups[i];
    for (int64_t done = 0; done < length; done += blocks.back().length)
      blocks.push_back({first, count, done, gemm::next_depth(length - done, kDepth), first * length + done});
  }
  return blocks;
}

/// Calls `f(rows, count, panels)` for each task, and finishes its epilogue.
template <class F>
void for_each_task(const Layer& layer, const Share& share, const Windows& windows, const Tasks& tasks, const F& f) {
  conv::parallel_tasks(share.workers, tasks.count(), [&](int, int64_t task) {
    const Part down = tasks.rows(task), across = tasks.panels(task);
    Row rows[kMostRows + kTileRows];
    windows.describe(down, layer.columns, rows);
    f(rows, down.size, across);
    layer.epilogue.finish({share.rows.first + down.first, down.size}, layer.panels.columns_of(across),
                          share.y + down.first * layer.columns);
  });
}

void multiply_windows(const Layer& layer, const Share& share, const Windows& windows) {
  // In floats: weights that stay in L1 need no prefetching, and the sums of a task stay in L2.
  constexpr int64_t kLeastPrefetched = 8 << 10, kMostSums = 128 << 10;
  const Panels& panels = layer.panels;
  const auto blocks = blocks_of(windows);
  const int64_t lanes = panels.lanes(), terms = layer.weights.rows;
  const Links links = layer.epilogue.links(share.rows.first * layer.columns);
  const bool prefetches = terms * panels.width() > kLeastPrefetched;
  const bool shares_panels = is_better_by_panels(share, panels.count(), layer.columns);
  const int64_t most_panels = kMostSums / (std::min(kMostRows, share.rows.size) * layer.simd.most_vectors * lanes);
  const Tasks tasks(share, panels.count(), most_panels, shares_panels);

  for_each_task(layer, share, windows, tasks, [&](const Row* rows, int64_t count, Part some) {
    const auto block_of = [&](int64_t i, const Terms& block) {
      const int64_t width = (panels.first_vector(i + 1) - panels.first_vector(i)) * lanes;
      return std::span(layer.weights.panel(panels, i) + block.first * width, block.segments * block.length * width);
    };
    const int64_t end = some.first + some.size;
    for (const Terms& block : blocks) {
      const bool is_last = &block == &blocks.back();
      std::span weights = block_of(some.first, block);
      for (int64_t i = some.first; i < end; ++i) {
        const std::span next = i + 1 < end ? block_of(i + 1, block)
                               : !is_last  ? block_of(some.first, (&block)[1])
                                           : block_of(end < panels.count() ? end : 0, blocks[0]);
        const Panel panel = panels[i];
        layer.simd.dense[panel.vectors - 1](
            {rows, count, windows.x + panels.group_of(i) * windows.group_step + block.shift, windows.offsets.data(),
             block.first_segment, block.segments, block.length, weights.data(), panel, share.y, block.first > 0,
             is_last ? std::span<const Link>(links) : std::span<const Link>(), next.data(),
             prefetches ? static_cast<int64_t>(next.size_bytes()) : 0});
        weights = next;
      }
    }
  });
}

}  // namespace

void multiply(const Layer& layer, const Share& share, const float* x, int64_t row_step) {
  multiply_windows(layer, share, Windows(x, row_step, layer.weights.rows));
}

void convolve_directly(const Layer& layer, const Share& share, const Pixels& x, int64_t groups, bool joins_taps) {
  multiply_windows(layer, share, Windows(x, groups, joins_taps));
}

void convolve_depthwise(const Layer& layer, const Share& share, const Pixels& x) {
  const Panels& panels = layer.panels;
  const Windows windows(x, x.channels, false);
  const int64_t taps = x.window.taps();
  const Links links = layer.epilogue.links(share.rows.first * layer.columns);
  const Tasks tasks(share, panels.count(), panels.count(), layer.columns > share.rows.size);
  for_each_task(layer, share, windows, tasks, [&](const Row* rows, int64_t count, Part some) {
    for (int64_t i = some.first; i < some.first + some.size; ++i) {
      const Panel panel = panels[i];
      layer.simd.depthwise[panel.vectors - 1]({rows, count, windows.x, windows.offsets.data(), 0, taps, 1,
                                               layer.weights.panel(panels, i), panel, share.y, false, links, nullptr,
                                               0});
    }
  });
}

}  // namespace plait::cpu::inference
