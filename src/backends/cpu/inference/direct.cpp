// Products, and convolution by the direct method, which is a product whose rows are read from several places.

#include <cstdlib>
#include <vector>

#include "backends/cpu/inference/layers.hpp"
#include "backends/cpu/matmul/plan.hpp"

namespace plait::cpu::inference {
inline int64_t knob(const char* name, int64_t usual) {
  const char* s = std::getenv(name);
  return s ? std::atoll(s) : usual;
}
namespace {

using conv::Split;

constexpr std::uint64_t kAllPresent = ~std::uint64_t{0};
/// Of a task, whose inputs for one block of terms, and whose sums, stay in L2 while its panels pass.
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
  /// The taps of output `o` that are not padding, as bits that are `step` apart.
  static std::uint64_t inside(const Slide& slide, int64_t o, int64_t step) {
    std::uint64_t bits = 0;
    for (int64_t tap = 0; tap < slide.kernel; ++tap)
      if (const int64_t place = slide.place(o, tap); place >= 0 && place < slide.input)
        bits |= std::uint64_t{1} << tap * step;
    return bits;
  }

  void describe_pixels(Part part, int64_t width, Row* rows) const {
    const auto& [down, across] = pixels_->window;
    const bool has_padding = pixels_->window.meets_padding();
    for (int64_t pixel = part.first, end = part.first + part.size; pixel < end;) {
      const int64_t line = pixel / across.output, row = line % down.output;
      const int64_t start = pixels_->start_of(line / down.output, down.place(row, 0), 0);
      const std::uint64_t lines = has_padding ? inside(down, row, across.kernel) : 0;
      const std::uint64_t whole = has_padding ? lines * (kAllPresent >> (64 - across.kernel)) : kAllPresent;
      const int64_t last_inside = across.input - across.extent();
      for (int64_t column = pixel % across.output; column < across.output && pixel < end; ++column, ++pixel) {
        const int64_t left = across.place(column, 0);
        const bool is_inside = left >= 0 && left <= last_inside;
        *rows++ = {start + left * pixels_->channels, pixel * width,
                   is_inside ? whole : lines * inside(across, column, 1)};
      }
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

/// A task is some rows by some panels. A thread gets neighbouring rows, which it probably wrote in the layer before,
/// unless the weights outweigh the input. Then it gets neighbouring panels, and reads only those.
class Tasks {
 public:
  Tasks(const Layer& layer, int64_t most_rows, int64_t most_panels, bool shares_panels, int workers)
      : shares_panels_(shares_panels),
        down_(layer.rows, parts(layer.rows, most_rows, shares_panels ? across_short(layer, workers) : workers), kTileRows),
        across_(layer.panels.count(), parts(layer.panels.count(), most_panels, shares_panels ? workers : 1), 1) {}

  int64_t count() const { return down_.count * across_.count; }
  Part rows(int64_t task) const { return down_[shares_panels_ ? task % down_.count : task / across_.count]; }
  Part panels(int64_t task) const { return across_[shares_panels_ ? task / down_.count : task % across_.count]; }

 private:
  static int64_t parts(int64_t total, int64_t most, int64_t workers) { return round_up(divide_up(total, most), workers); }
  static int64_t across_short(const Layer& layer, int workers) { return divide_up(workers, layer.panels.count()); }

  bool shares_panels_;
  Split down_, across_;
};

/// Calls `f(rows, count, panels)` for each task, and finishes its epilogue.
template <class F>
void for_each_task(const Layer& layer, const Windows& windows, const Tasks& tasks, int workers, const F& f) {
  conv::parallel_tasks(workers, tasks.count(), [&](int, int64_t task) {
    const Part down = tasks.rows(task), across = tasks.panels(task);
    Row rows[kMostRows + kTileRows];
    windows.describe(down, layer.columns, rows);
    f(rows, down.size, across);
    layer.epilogue.finish(down, layer.panels.columns_of(across));
  });
  layer.epilogue.end();
}

void multiply_windows(const Layer& layer, const Windows& windows) {
  static const int64_t kRowsK = knob("K_ROWS", 240), kSumsK = knob("K_SUMS", 256) << 10, kNoPre = knob("K_NOPRE", 32) << 10, kShare = knob("K_SHARE", 100),
                       kSmallW = knob("K_SMALLW", 128) << 10, kSmallSums = knob("K_SMALLSUMS", 64) << 10;
  const Panels& panels = layer.panels;
  const auto blocks = blocks_of(windows);
  const int64_t lanes = panels.lanes(), terms = layer.weights.rows;
  const int workers = workers_for(static_cast<double>(layer.rows * layer.columns) * static_cast<double>(terms + 8),
                                  conv::kMultiplicationsPerWorker);
  const int64_t weight_bytes = terms * panels.width() * sizeof(float);
  const bool is_even = panels.count() % workers == 0 || panels.count() >= 8 * workers || layer.rows < 4 * kTileRows * workers;
  const bool shares_panels = is_even && layer.columns * 100 > layer.rows * kShare;
  const int64_t most_rows = weight_bytes > kSmallW ? kRowsK
                                : std::clamp<int64_t>(kSmallSums / (4 * layer.columns) / kTileRows, 4, 40) * kTileRows;
  const int64_t most_panels = kSumsK / (std::min(most_rows, layer.rows) * layer.simd.most_vectors * lanes * 4);
  const Tasks tasks(layer, most_rows, most_panels, shares_panels, workers);

  for_each_task(layer, windows, tasks, workers, [&](const Row* rows, int64_t count, Part some) {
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
                                           : block_of(end < panels.count() && shares_panels ? end : some.first, blocks[0]);
        const Panel panel = panels[i];
        layer.simd.dense[panel.vectors - 1](
            {rows, count, windows.x + panels.group_of(i) * windows.group_step + block.shift, windows.offsets.data(),
             block.first_segment, block.segments, block.length, weights.data(), panel, layer.y, block.first > 0,
             is_last ? layer.epilogue.links() : std::span<const Link>(), next.data(),
             weight_bytes > kNoPre ? static_cast<int64_t>(next.size_bytes()) : 0});
        weights = next;
      }
    }
  });
}

}  // namespace

void multiply(const Layer& layer, const float* x, int64_t row_step) {
  multiply_windows(layer, Windows(x, row_step, layer.weights.rows));
}

void convolve_directly(const Layer& layer, const Pixels& x, int64_t groups) {
  multiply_windows(layer, Windows(x, groups, !x.window.meets_padding()));
}

void convolve_depthwise(const Layer& layer, const Pixels& x) {
  static const int64_t kBytes = knob("K_DW", 64) << 10;
  const Panels& panels = layer.panels;
  const Windows windows(x, x.channels, false);
  const int64_t taps = x.window.taps();
  const int workers = workers_for(static_cast<double>(layer.rows * layer.columns), conv::kElementsPerWorker / 2);
  const int64_t most_rows = std::clamp<int64_t>(kBytes / (4 * layer.columns) / kTileRows, 4, 40) * kTileRows;
  const bool shares_panels = layer.columns > layer.rows;
  const Tasks tasks(layer, shares_panels ? kMostRows : most_rows, panels.count(), shares_panels, workers);
  for_each_task(layer, windows, tasks, workers, [&](const Row* rows, int64_t count, Part some) {
    for (int64_t i = some.first; i < some.first + some.size; ++i) {
      const Panel panel = panels[i];
      layer.simd.depthwise[panel.vectors - 1]({rows, count, windows.x, windows.offsets.data(), 0, taps, 1,
                                               layer.weights.panel(panels, i), panel, layer.y, false,
                                               layer.epilogue.links(), nullptr, 0});
    }
  });
}

}  // namespace plait::cpu::inference
