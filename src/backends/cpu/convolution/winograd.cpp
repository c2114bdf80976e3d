// Winograd's F(2x2, 3x3) makes each 2x2 tile of outputs with 16 multiplications instead of 36. They are 16 matrix
// products, of transformed filters with transformed tiles of the input.

#include <algorithm>
#include <atomic>

#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/convolution/special_cases.hpp"

namespace plait::cpu::conv {
namespace {

constexpr int64_t kPoints = 16;
constexpr int64_t kTiles = 64;
/// Input channels in one product, which alone decides how sums are rounded.
constexpr int64_t kChannels = 128;

/// The 4x4 tiles of the input.
Window tiles_of(const Window& window) {
  const auto tiled = [](const Slide& s) { return Slide{s.input, divide_up(s.output, 2), 4, 2, 1, s.padding}; };
  return {tiled(window.rows), tiled(window.columns)};
}

/// From one of the 16 matrices to the next: an odd number of cache lines, so that they do not share a set.
int64_t point_step(int64_t size) { return round_up(size, 2 * kSlack) + kSlack; }

/// Whether one tap is zero in every filter.
bool is_masked(const Convolution& c, const float* weight) {
  const int64_t size = c.groups * c.out * c.filter_size();
  for (int64_t tap = 0; tap < 9; ++tap) {
    int64_t i = tap;
    while (i < size && weight[i] == 0) i += 9;
    if (i >= size) return true;
  }
  return false;
}

class Winograd {
 public:
  Winograd(const Convolution& c, const float* x, const float* weight)
      : c_(c),
        weight_(weight),
        tiles_(tiles_of(c.window)),
        phases_(tiles_),
        staged_(phases_, x, c.batch * c.groups * c.in),
        workers_(workers_for(c.multiplications(), 2 * kMultiplicationsPerWorker)),
        depths_(c.in, divide_up(c.in, kChannels), kSlack),
        columns_(Split::among(workers_, c.batch * tiles_.outputs(), kTiles, panel_)),
        rows_(c.out, divide_up(c.out, (is_shared() ? 8 : 4) * gemm::kTileRows), gemm::kTileRows),
        filter_step_(point_step(rows_.most * depths_.most)),
        filters_((is_shared() ? c.groups * rows_.count * depths_.count : workers_) * kPoints * filter_step_) {
    if (!is_shared()) return;
    parallel_tasks(workers_, c.groups * rows_.count * depths_.count, [&](int, int64_t block) {
      transform_filters(block, filters_.data() + block * kPoints * filter_step_);
    });
  }

  bool run(const float* bias, float* y) const {
    const Split bands(rows_.count, std::max<int64_t>(workers_ / (c_.groups * columns_.count), 1), 1);
    const int64_t panel_size = (c_.in + 1) * panel_;
    const int64_t input_step = point_step(columns_.most / panel_ * panel_size);
    const int64_t sum_step = point_step(rows_.most * columns_.most);
    const PerWorker<float> inputs(workers_, kPoints * input_step);
    const PerWorker<float> sums(workers_, kPoints * sum_step);
    const PerWorker<Piece> pieces(workers_, columns_.most);
    std::atomic<bool> is_finite = true;

    parallel_tasks(workers_, c_.groups * columns_.count * bands.count, [&](int worker, int64_t task) {
      const int64_t group = task / bands.count / columns_.count;
      const Part across = columns_[task / bands.count % columns_.count];
      const Part band = bands[task % bands.count];
      const auto cut = cut_into_pieces(phases_, c_.groups * c_.in * phases_.size, across, panel_size, pieces[worker]);
      simd_.transform_tiles(phases_, cut, staged_.data() + group * c_.in * phases_.size, c_.in,
                            {inputs[worker], input_step, panel_});
      for (int64_t row = band.first; row < band.first + band.size; ++row) {
        const Part down = rows_[row];
        for (int64_t i = 0; i < depths_.count; ++i) {
          const auto [first, size] = depths_[i];
          const float* const filters = filters_of((group * rows_.count + row) * depths_.count + i, worker);
          for (int64_t p = 0; p < kPoints; ++p) {
            const gemm::Panels<const float> tiles{inputs[worker] + p * input_step + first * panel_, panel_, panel_size};
            gemm_.tiles({down.size,
                         across.size,
                         size,
                         {filters + p * filter_step_, depths_.most, 1},
                         tiles,
                         sums[worker] + p * sum_step,
                         columns_.most,
                         i > 0});
          }
        }
        if (!write_outputs({sums[worker], sum_step, columns_.most}, {group * c_.out + down.first, down.size}, across,
                           bias, y))
          is_finite.store(false, std::memory_order_relaxed);
      }
    });
    return is_finite;
  }

 private:
  /// Whether several tasks use each filter. If not, it is transformed as it is needed, and never leaves the cache.
  bool is_shared() const { return columns_.count > 1; }

  /// Blocks are numbered by group, rows and depth.
  void transform_filters(int64_t block, float* to) const {
    const Part along = depths_[block % depths_.count];
    const Part down = rows_[block / depths_.count % rows_.count];
    const int64_t channel = block / depths_.count / rows_.count * c_.out + down.first;
    for (int64_t r = 0; r < down.size; ++r)
      simd_.transform_filters(weight_ + ((channel + r) * c_.in + along.first) * 9, along.size,
                              {to + r * depths_.most, filter_step_, 0});
  }

  const float* filters_of(int64_t block, int worker) const {
    float* const filters = filters_.data() + (is_shared() ? block : worker) * kPoints * filter_step_;
    if (!is_shared()) transform_filters(block, filters);
    return filters;
  }

  bool write_outputs(Points<const float> sums, Part channels, Part across, const float* bias, float* y) const {
    const int64_t height = c_.window.rows.output;
    const int64_t width = c_.window.columns.output;
    struct Run {
      int64_t from, to, length;
      bool has_lower;
    };
    Run runs[kTiles];
    int64_t count = 0;
    for (int64_t done = 0; done < across.size;) {
      const int64_t tile = across.first + done;
      const int64_t row = 2 * (tile / tiles_.columns.output % tiles_.rows.output);
      const int64_t column = 2 * (tile % tiles_.columns.output);
      const int64_t length = std::min(width - column, 2 * (across.size - done));
      const int64_t image = tile / tiles_.outputs() * c_.groups * c_.out * height * width;
      runs[count++] = {2 * done, image + row * width + column, length, row + 1 < height};
      done += divide_up(length, 2);
    }
    bool is_finite = true;
    for (int64_t channel = channels.first; channel < channels.first + channels.size; ++channel, sums.data += sums.row) {
      alignas(kAlignment) float upper[2 * kTiles];
      alignas(kAlignment) float lower[2 * kTiles];
      is_finite &= simd_.transform_products(sums, across.size, upper, lower);
      float* const plane = y + channel * height * width;
      for (const Run& run : std::span(runs, count)) {
        simd_.add_bias(upper + run.from, bias_of(bias, channel), run.length, plane + run.to);
        if (run.has_lower) simd_.add_bias(lower + run.from, bias_of(bias, channel), run.length, plane + run.to + width);
      }
    }
    return is_finite;
  }

  const Kernels& simd_ = kernels();
  const gemm::Kernels<float>& gemm_ = products();
  int64_t panel_ = gemm_.geometry.panel;
  Convolution c_;
  const float* weight_;
  Window tiles_;
  Phases phases_;
  Staged staged_;
  int workers_;
  Split depths_;
  Split columns_;
  Split rows_;
  int64_t filter_step_;
  Scratch<float> filters_;
};

}  // namespace

bool suits_winograd(const Convolution& c) {
  const auto fits = [](const Slide& s) { return s.kernel == 3 && s.stride == 1 && s.dilation == 1 && s.output >= 4; };
  return fits(c.window.rows) && fits(c.window.columns) && c.in >= 16 && c.out >= 16;
}

bool convolve_by_winograd(const Convolution& c, const float* x, const float* weight, const float* bias, float* y) {
  return !is_masked(c, weight) && Winograd(c, x, weight).run(bias, y);
}

bool correlate_by_winograd(const Convolution& c, const float* x, const float* y, float* weight) {
  constexpr int64_t kRow = kTiles + kSlack;
  const Window tiles = tiles_of(c.window);
  const int64_t count = c.batch * tiles.outputs();
  if (count < kTiles / 2) return false;
  const Kernels& simd = kernels();
  const gemm::Kernels<float>& gemm = products();
  const int64_t panel = gemm.geometry.panel;
  const Phases x_phases(tiles);
  const Phases y_phases(
      {{c.window.rows.output, tiles.rows.output, 2, 2}, {c.window.columns.output, tiles.columns.output, 2, 2}});
  const Staged staged_x(x_phases, x, c.batch * c.groups * c.in);
  const Staged staged_y(y_phases, y, c.batch * c.groups * c.out);

  const int workers = workers_for(c.multiplications(), 2 * kMultiplicationsPerWorker);
  const Split rows(c.out, divide_up(c.out, 132), gemm::kTileRows);
  const Split columns(c.in, divide_up(c.in, 64), panel);
  const Split depths(count, divide_up(count, kTiles), kSlack);
  const int64_t blocks = c.groups * rows.count * columns.count;
  const PartialSums sums(c.groups * c.out * c.filter_size(), blocks, depths.count);
  const int64_t input_step = point_step(columns.most * kRow);
  const int64_t output_step = point_step(rows.most * kRow);
  const int64_t sum_step = point_step(rows.most * columns.most);
  const PerWorker<float> inputs(workers, kPoints * input_step);
  const PerWorker<float> outputs(workers, kPoints * output_step);
  const PerWorker<float> points(workers, kPoints * sum_step);
  const PerWorker<float> packed(workers, kTiles * columns.most);
  const PerWorker<Piece> pieces(workers, kTiles);
  std::atomic<bool> is_finite = true;

  parallel_tasks(workers, sums.slices.count * blocks, [&](int worker, int64_t task) {
    const int64_t group = task % blocks / rows.count / columns.count;
    const Part down = rows[task / columns.count % rows.count];
    const Part across = columns[task % columns.count];
    const Part slice = sums.slices[task / blocks];
    const int64_t channel = group * c.out + down.first;
    for (int64_t i = slice.first; i < slice.first + slice.size; ++i) {
      const Part along = depths[i];
      auto cut = cut_into_pieces(x_phases, c.groups * c.in * x_phases.size, along, 0, pieces[worker]);
      simd.transform_tiles(x_phases, cut, staged_x.data() + (group * c.in + across.first) * x_phases.size, across.size,
                           {inputs[worker], input_step, kRow});
      cut = cut_into_pieces(y_phases, c.groups * c.out * y_phases.size, along, 0, pieces[worker]);
      simd.transform_outputs(y_phases, cut, staged_y.data() + channel * y_phases.size, down.size,
                             {outputs[worker], output_step, kRow});
      for (int64_t p = 0; p < kPoints; ++p) {
        gemm.pack({inputs[worker] + p * input_step, 1, kRow}, along.size, across.size,
                  {packed[worker], panel, kTiles * panel});
        gemm.tiles({down.size,
                    across.size,
                    along.size,
                    {outputs[worker] + p * output_step, kRow, 1},
                    {packed[worker], panel, kTiles * panel},
                    points[worker] + p * sum_step,
                    columns.most,
                    i > slice.first});
      }
    }
    for (int64_t r = 0; r < down.size; ++r) {
      float* const filters = sums.of_slice(task / blocks) + ((channel + r) * c.in + across.first) * 9;
      if (!simd.restore_filters({points[worker] + r * columns.most, sum_step, 0}, across.size, filters))
        is_finite.store(false, std::memory_order_relaxed);
    }
  });
  if (is_finite) std::copy_n(sums.total(), c.groups * c.out * c.filter_size(), weight);
  return is_finite;
}

}  // namespace plait::cpu::conv
