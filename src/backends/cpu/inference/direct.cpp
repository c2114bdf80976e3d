// Products, and convolution by the direct method, which is a product whose rows are read from several places.

#include <algorithm>

#include "backends/cpu/inference/layers.hpp"
#include "backends/cpu/matmul/plan.hpp"

namespace plait::cpu::inference {
namespace {

using conv::Split;

/// Of a task, whose inputs for one block of terms stay in L2 while its panels pass.
constexpr int64_t kMostRows = 40 * kTileRows;

/// Says where the input of each row lies.
class Windows {
 public:
  /// A row of a matrix is one segment.
  Windows(const float* x, int64_t row_step, int64_t length) : x(x), length(length), offsets{0}, row_step_(row_step) {}

  /// A segment is a tap, or with `joins_taps` a row of them wherever that lies together.
  Windows(const Pixels& pixels, int64_t groups, bool joins_taps)
      : x(pixels.data), length(pixels.channels / groups), group_step(length), pixels_(&pixels) {
    const auto& [rows, columns] = pixels.window;
    const int64_t joined = joins_taps && groups == 1 && columns.dilation == 1 ? columns.kernel : 1;
    length *= joined;
    for (int64_t i = 0; i < rows.kernel; ++i)
      for (int64_t j = 0; j < columns.kernel; j += joined)
        offsets.push_back(pixels.start_of(0, i * rows.dilation, j * columns.dilation));
    if (pixels.window.is_pointwise() && pixels.row_step == columns.input * pixels.channels &&
        pixels.image_step == rows.input * pixels.row_step) {
      row_step_ = pixels.channels;
      pixels_ = nullptr;
    }
  }

  /// Writes what a Sweep takes.
  void describe(Part part, int64_t columns, Row* rows) const {
    if (pixels_ != nullptr) {
      describe_pixels(part, columns, rows);
    } else {
      for (int64_t i = 0; i < part.size; ++i)
        rows[i] = {(part.first + i) * row_step_, (part.first + i) * columns, kAllPresent};
    }
    std::fill_n(rows + part.size, kTileRows, rows[part.size - 1]);
  }

  const float* x;
  int64_t length, group_step = 0;
  InlineVector<int64_t, 49> offsets;

 private:
  /// The taps of output `o` that are padding, as bits that are `step` apart.
  static std::uint64_t outside(const Slide& slide, int64_t o, int64_t step) {
    std::uint64_t bits = 0;
    for (int64_t tap = 0; tap < slide.kernel; ++tap)
      if (const int64_t place = slide.place(o, tap); place < 0 || place >= slide.input)
        bits |= std::uint64_t{1} << tap * step;
    return bits;
  }

  // A window that meets padding has at most 64 taps. Multiplying the bits of rows by those of columns gives both's.
  void describe_pixels(Part part, int64_t width, Row* rows) const {
    const Slide down = pixels_->window.rows, across = pixels_->window.columns;
    const bool has_padding = pixels_->window.meets_padding();
    std::uint64_t all_rows = 0;
    for (int64_t tap = 0; has_padding && tap < down.kernel; ++tap) all_rows |= std::uint64_t{1} << tap * across.kernel;
    const std::uint64_t all_columns = has_padding ? kAllPresent >> (64 - across.kernel) : 0;
    const int64_t last_inside = across.input - across.extent(), step = across.stride * pixels_->channels;
    int64_t column = part.first % across.output, row = part.first / across.output % down.output;
    int64_t image = part.first / across.output / down.output, place = part.first * width;
    for (const Row* const end = rows + part.size; rows < end; column = 0) {
      const std::uint64_t present = has_padding ? ~(outside(down, row, across.kernel) * all_columns) : kAllPresent;
      int64_t left = across.place(column, 0), start = pixels_->start_of(image, down.place(row, 0), left);
      for (const int64_t stop = std::min(across.output, column + (end - rows)); column < stop; ++column) {
        *rows = {start, place, present};
        if (left < 0 || left > last_inside) rows->present &= ~(all_rows * outside(across, column, 1));
        ++rows, start += step, place += width, left += across.stride;
      }
      if (++row == down.output) row = 0, ++image;
    }
  }

  int64_t row_step_ = 0;
  const Pixels* pixels_ = nullptr;
};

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

/// Threads that each take some rows read all the weights. Those that each take some panels read all the input, much of
/// it from the cache of the thread that wrote it.
bool is_better_by_panels(const Share& share, int64_t panels, int64_t columns) {
  // What reading a float costs, in multiplications.
  constexpr double kWeight = 2, kInput = 8;
  const auto rows = static_cast<double>(share.rows.size), width = static_cast<double>(columns);
  const auto own_rows = static_cast<double>(round_up(divide_up(share.rows.size, share.workers), 2));
  const double own_width = width * static_cast<double>(divide_up(panels, share.workers)) / static_cast<double>(panels);
  const auto bands = static_cast<double>(divide_up(share.workers, panels));
  return rows / bands * (own_width + kInput) + kWeight * own_width < own_rows * (width + kInput) + kWeight * width;
}

/// A task is some rows by some panels. A thread starts on neighbouring ones, of the kind that is shared out.
class Tasks {
 public:
  Tasks(const Share& share, int64_t panels, int64_t most_panels, bool shares_panels)
      : shares_panels_(shares_panels), rows_(share.rows.size), panels_(panels) {
    // Enough tasks that a thread which starts late, or runs slowly, can be helped.
    constexpr int64_t kTasksEach = 4, kLeastRows = 24;
    const int64_t rows = share.rows.size, workers = share.workers, wanted = workers == 1 ? 1 : workers * kTasksEach;
    int64_t down = divide_up(rows, kMostRows), across = divide_up(panels, most_panels);
    if (shares_panels) {
      across = std::min(panels, round_up(std::max(across, divide_up(wanted, down)), workers));
      down = std::max(down, divide_up(workers, across));
    } else {
      down = round_up(down, workers);
      across = std::min(panels, std::max(across, divide_up(wanted, down)));
      down = round_up(std::max(down, std::min(divide_up(wanted, across), rows / kLeastRows)), workers);
    }
    down_ = std::min(down, divide_up(rows, 2));
    across_ = across;
  }

  int64_t count() const { return down_ * across_; }
  Part rows(int64_t task) const {
    const Part pairs = part(shares_panels_ ? task % down_ : task / across_, down_, divide_up(rows_, 2));
    return {2 * pairs.first, std::min(2 * pairs.size, rows_ - 2 * pairs.first)};
  }
  Part panels(int64_t task) const { return part(shares_panels_ ? task / down_ : task % across_, across_, panels_); }

 private:
  /// The larger parts are spread among the others, so that each thread's add up to as much.
  static Part part(int64_t i, int64_t parts, int64_t total) {
    const int64_t each = total / parts, extra = total % parts;
    return {i * each + i * extra / parts, each + (i + 1) * extra / parts - i * extra / parts};
  }

  bool shares_panels_;
  int64_t rows_, panels_, down_, across_;
};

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
  const int64_t height = share.rows.size;
  const Links links = layer.epilogue.links(share.rows.first * layer.columns);
  const bool prefetches = terms * panels.width() > kLeastPrefetched;
  const bool shares_panels = is_better_by_panels(share, panels.count(), layer.columns);
  const int64_t most_panels = kMostSums / (std::min(kMostRows, height) * layer.simd.most_vectors * lanes);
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
