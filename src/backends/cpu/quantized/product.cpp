#include "backends/cpu/quantized/product.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/inference/epilogue.hpp"
#include "backends/cpu/partition.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu::quantized {
namespace {

using conv::Part;

/// The steps of a tile's weights that are unpacked at a time. They stay in L1, and are whole blocks of any format.
constexpr int64_t kChunkSteps = 24;
constexpr int64_t kChunkBytes =
    kChunkSteps * 2 * unpacked_bytes(kStepLength / 2, true) * (kMostTileColumns / kPanelRows);
/// With more, unpacking the weights once is quicker than doing so for each row.
constexpr int64_t kMostDotRows = 4;
constexpr float kZeros[kMostTileColumns] = {};

class Multiplier {
 public:
  Multiplier(const Kernels& kernels, const Multiplication& problem, inference::Epilogue& epilogue)
      : p_(problem),
        kernels_(kernels),
        format_(traits(p_.weight.format)),
        own_(kernels.formats[static_cast<int>(p_.weight.format)]),
        epilogue_(epilogue),
        blocks_(format_.blocks_in(p_.weight.columns)),
        block_steps_(format_.length / kStepLength),
        steps_(blocks_ * block_steps_),
        panel_bytes_(blocks_ * format_.bytes * kPanelRows),
        first_panel_(p_.weight.first / kPanelRows),
        panels_(divide_up(p_.weight.first + p_.weight.count, kPanelRows) - first_panel_) {}

  void run() const { p_.rows <= kMostDotRows ? by_dots() : by_tiles(); }

 private:
  const std::byte* panel(int64_t number) const { return p_.panels + (first_panel_ + number) * panel_bytes_; }
  /// The column of the result for the first row of a panel. It is negative if the rows start within that.
  int64_t column_of(int64_t panel) const { return (first_panel_ + panel) * kPanelRows - p_.weight.first; }
  Part columns_of(int64_t begin, int64_t end) const {
    const int64_t first = std::max<int64_t>(column_of(begin), 0);
    return {first, std::min(column_of(end), p_.weight.count) - first};
  }

  /// Rounds rows into tiles that are `height` high. A row past the last is zeros.
  void round_rows(Part rows, int64_t height, Step* tiles) const {
    const InFloatMode within_127(FloatMode::current().to_nearest());
    const int64_t columns = p_.weight.columns, whole = columns / kStepLength;
    for (int64_t row = 0; row < rows.size; ++row) {
      Step* const to = tiles + row / height * height * steps_ + row % height;
      int64_t done = 0;
      if (rows.first + row < p_.rows) {
        const float* const x = p_.x + (rows.first + row) * columns;
        kernels_.round(x, done = whole, format_, own_.zero, to, height);
        if (whole * kStepLength < columns) {
          float padded[kStepLength] = {};
          std::copy(x + whole * kStepLength, x + columns, padded);
          kernels_.round(padded, 1, format_, own_.zero, to + done++ * height, height);
        }
      }
      for (; done < steps_; ++done) to[done * height] = {};
    }
  }

  /// Has `add(from, from_row, out, out_row)` add to `height` rows by `width` columns of sums, which start as the bias
  /// if it `is_first`. Those that lie outside the result are worked on the stack.
  template <class F>
  void add_at(int64_t row, int64_t height, int64_t column, int64_t width, bool is_first, const F& add) const {
    const int64_t n = p_.weight.count;
    if (row + height <= p_.rows && column >= 0 && column + width <= n) {
      float* const out = p_.out + row * n + column;
      return add(!is_first ? out : p_.bias != nullptr ? p_.bias + column : kZeros, is_first ? 0 : n, out, n);
    }
    float sums[kMostTileRows][kMostTileColumns] = {};
    const int64_t first = std::max<int64_t>(column, 0), count = std::min(column + width, n) - first;
    const int64_t rows = std::min(height, p_.rows - row);
    float* const out = p_.out + row * n + first;
    for (int64_t r = 0; r < rows && (!is_first || p_.bias != nullptr); ++r)
      std::copy_n(is_first ? p_.bias + first : out + r * n, count, sums[r] + (first - column));
    add(sums[0], kMostTileColumns, sums[0], kMostTileColumns);
    for (int64_t r = 0; r < rows; ++r) std::copy_n(sums[r] + (first - column), count, out + r * n);
  }

  void by_dots() const {
    // About 2 us of reading.
    constexpr double kLeastBytesEach = 48 << 10;
    const Scratch<Step> steps(p_.rows * steps_);
    round_rows({0, p_.rows}, 1, steps.data());
    const int workers = workers_for(static_cast<double>(panels_ * panel_bytes_), kLeastBytesEach);
    // The next layer's weight probably follows this one. About so much can be read while the caller gets to it.
    constexpr std::size_t kNextBytes = 512 << 10;
    prefetch_when_idle(panel(panels_), kNextBytes);
    parallel_ranges(workers, panels_, [&](int, int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) {
        for (int64_t row = 0; row < p_.rows; ++row)
          add_at(row, 1, column_of(number), kPanelRows, true, [&](const float* from, int64_t, float* out, int64_t) {
            own_.dot(panel(number), blocks_, steps.data() + row * steps_, from, out);
          });
      }
    });
    epilogue_.finish({0, p_.rows}, {0, p_.weight.count}, p_.out);
  }

  /// The tasks are `bands` of rows by `across` runs of panels.
  struct Plan {
    int workers;
    int64_t tiles, bands, across;
  };

  Plan plan_tiles() const {
    // In multiplications. Reading a weight costs as many as 16 rows do.
    constexpr double kLeastEach = 1 << 20;
    const int workers = workers_for(
        static_cast<double>(p_.rows + 16) * static_cast<double>(panels_ * kPanelRows * steps_ * kStepLength),
        kLeastEach);
    // A band's activations stay in L2 while the weights pass, and are enough to repay unpacking those.
    constexpr int64_t kBandBytes = 384 << 10, kLeastBand = 72;
    const int64_t height = kernels_.tile_rows, tiles = divide_up(p_.rows, height);
    int64_t bands = divide_up(tiles, std::max(kLeastBand, kBandBytes / (steps_ * int64_t{sizeof(Step)})) / height);
    if (p_.rows >= workers * kLeastBand) bands = round_up(bands, workers);
    // Enough tasks that a slow thread can be helped. Their results wait in cache for the epilogue.
    constexpr int64_t kTasksEach = 4, kMostPanels = 16;
    const int64_t wanted = std::max(divide_up(panels_, kMostPanels), divide_up(workers * kTasksEach, bands));
    return {workers, tiles, bands, std::min(round_up(wanted, workers), divide_up(panels_, kernels_.tile_panels))};
  }

  void round_tiles(int64_t begin, int64_t end, Step* to) const {
    const int64_t height = kernels_.tile_rows;
    round_rows({begin * height, (end - begin) * height}, height, to);
  }

  void by_tiles() const {
    const Plan plan = plan_tiles();
    const int64_t height = kernels_.tile_rows, width = kernels_.tile_panels, strips = divide_up(panels_, width);
    // A worker rounds its own copy of a band, unless several would repeat more work than meeting costs.
    constexpr int64_t kMostRepeatedSteps = 1024;
    const int64_t tile_steps = height * steps_, band_steps = divide_up(plan.tiles, plan.bands) * tile_steps;
    const bool shares_steps = plan.bands < plan.workers && band_steps > kMostRepeatedSteps;
    const Scratch<Step> steps(shares_steps ? plan.tiles * tile_steps : plan.workers * band_steps);
    const Scratch<std::byte> chunks(plan.workers * kChunkBytes);
    InlineVector<int64_t, 16> rounded_tops;
    rounded_tops.resize(plan.workers, -1);
    if (shares_steps)
      parallel_ranges(plan.workers, plan.tiles, [&](int, int64_t begin, int64_t end) {
        round_tiles(begin, end, steps.data() + begin * tile_steps);
      });
    parallel_ranges(plan.workers, plan.bands * plan.across, [&](int worker, int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t band = task / plan.across, run = task % plan.across;
        const int64_t top = band * plan.tiles / plan.bands, bottom = (band + 1) * plan.tiles / plan.bands;
        const int64_t left = run * strips / plan.across * width, right = (run + 1) * strips / plan.across * width;
        Step* const own = steps.data() + (shares_steps ? top * tile_steps : worker * band_steps);
        if (!shares_steps && std::exchange(rounded_tops[worker], top) != top) round_tiles(top, bottom, own);
        for (int64_t number = left; number < right; number += width)
          sweep(number, {top, bottom - top}, own, chunks.data() + worker * kChunkBytes);
        const int64_t row = top * height;
        epilogue_.finish({row, std::min(bottom * height, p_.rows) - row}, columns_of(left, right),
                         p_.out + row * p_.weight.count);
      }
    });
  }

  /// Finishes some `tiles` of rows for the strip of panels from `number` on, and prefetches the next strip.
  void sweep(int64_t number, Part tiles, const Step* steps, std::byte* chunk) const {
    const int64_t height = kernels_.tile_rows, width = kernels_.tile_panels;
    const int64_t group_bytes = unpacked_bytes(format_.group, format_.has_minimum);
    const int64_t chunks = divide_up(steps_, kChunkSteps);
    // A last panel with no partner is taken twice.
    const int64_t next_panel = number + 1 < panels_ ? panel_bytes_ : 0;
    const std::byte* ahead = panel(std::min(number + width, panels_));
    int64_t lines_left = (panel(std::min(number + 2 * width, panels_)) - ahead) / 64;
    const int64_t lines = divide_up(lines_left, tiles.size * steps_);
    for (int64_t part = 0, each = divide_up(blocks_, chunks), block = 0; block < blocks_; ++part, block += each) {
      const int64_t count = std::min(each, blocks_ - block);
      const std::byte* const blocks = panel(number) + block * format_.bytes * kPanelRows;
      for (int64_t i = 0; own_.unpack != nullptr && i < width; ++i)
        own_.unpack(blocks + i * next_panel, count, chunk + i * group_bytes, width * group_bytes);
      for (int64_t tile = tiles.first; tile < tiles.first + tiles.size; ++tile) {
        const int64_t rows = p_.rows - tile * height <= height / 2 ? height / 2 : height;
        const auto kernel = own_.tiles[rows < height ? 1 : 0];
        const int64_t fetched = lines_left > 0 ? lines : 0;
        add_at(tile * height, rows, column_of(number), width * kPanelRows, part == 0,
               [&](const float* from, int64_t from_row, float* out, int64_t out_row) {
                 kernel({own_.unpack != nullptr ? chunk : blocks, next_panel,
                         steps + ((tile - tiles.first) * steps_ + block * block_steps_) * height, count * block_steps_,
                         from, from_row, out, out_row, ahead, fetched});
               });
        ahead += fetched * count * block_steps_ * 64;
        lines_left -= fetched * count * block_steps_;
      }
    }
  }

  const Multiplication& p_;
  const Kernels& kernels_;
  const BlockTraits& format_;
  const FormatKernels& own_;
  inference::Epilogue& epilogue_;
  /// Of a row.
  const int64_t blocks_, block_steps_, steps_;
  const int64_t panel_bytes_, first_panel_, panels_;
};

}  // namespace

void multiply(const Kernels& kernels, const Multiplication& problem, ir::Epilogue* given) {
  Multiplication whole = problem;
  const Scratch<float> sums(whole.out == nullptr ? whole.rows * whole.weight.count : 0);
  if (whole.out == nullptr) whole.out = sums.data();
  inference::Epilogue epilogue(given, whole.rows, whole.weight.count);
  Multiplier(kernels, whole, epilogue).run();
  epilogue.end(whole.out);
}

}  // namespace plait::cpu::quantized
