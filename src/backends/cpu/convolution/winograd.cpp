// Winograd's F(2x2, 3x3) makes each 2x2 tile of outputs with 16 multiplications instead of 36. They are 16 matrix
// products, of transformed tiles of the input with transformed filters.

#include <algorithm>

#include "backends/cpu/convolution/evenness.hpp"
#include "backends/cpu/convolution/special_cases.hpp"
#include "backends/cpu/convolution/tiles.hpp"

namespace plait::cpu::conv {
namespace {

constexpr int64_t kPoints = 16;
/// Input channels in one product, which alone decides how sums are rounded.
constexpr int64_t kChannels = 128;
/// Input channels whose filters are transposed at a time, in L1.
constexpr int64_t kTransposed = Evenness::kMostRows;

/// Calls `f(part)` for each `step` of `whole`.
template <class F>
void for_each_part(Part whole, int64_t step, const F& f) {
  for (int64_t done = 0; done < whole.size; done += step)
    f(Part{whole.first + done, std::min(step, whole.size - done)});
}

/// What the convolution and the weight's gradient share.
class Winograd {
 protected:
  /// The transform of the input has at most `depth` channels.
  Winograd(const Convolution& c, bool tiles_by_shape_alone, int64_t depth, bool has_one_sign = false)
      : c_(c),
        workers_(workers_for(c.multiplications(), 2 * kMultiplicationsPerWorker)),
        tiling_(c, tiles_by_shape_alone ? 1 : workers_),
        tile_step_(point_step(tiling_.most_tiles() * panel_)),
        input_row_(depth < kChannels ? round_up(depth, kSlack) : point_step(depth)),
        input_step_(point_step(tiling_.most_tiles() * input_row_)),
        pixels_(workers_, std::max(tiling_.most_pixels(), 9 * kTransposed) * panel_),
        inputs_(workers_, kPoints * input_step_),
        outputs_(workers_, kPoints * tile_step_),
        evenness_(c, has_one_sign) {}

  /// Into the worker's `inputs_`.
  void transform_input(const float* x, const TileBlock& block, Part channels, int worker) const {
    const Footprint footprint = Footprint::in_input(c_, block);
    for_each_part(channels, panel_, [&](Part part) {
      footprint.read(x, part, pixels_[worker]);
      simd_.transform_tiles(footprint.tiles(part.size), pixels_[worker],
                            {inputs_[worker] + part.first - channels.first, input_step_, input_row_});
    });
  }

  /// Surveys the filters of at most a panel of output channels, and calls `f(part, filters)` for each part of `in`,
  /// with its strays made zero.
  template <class F>
  void survey(const float* weight, Part out, Part in, int worker, const F& f) {
    Spreads spreads{};
    for_each_part(in, kTransposed, [&](Part part) {
      gemm_.pack({weight + 9 * (out.first * c_.in + part.first), 1, 9 * c_.in}, 9 * part.size, out.size,
                 {pixels_[worker], panel_, panel_});
      const Filters filters{pixels_[worker], panel_, part.size, out.size};
      evenness_.survey(filters, out.first, part.first, spreads);
      f(part, filters);
    });
    evenness_.judge(spreads, out.size);
  }

  const Kernels& simd_ = kernels();
  const gemm::Kernels<float>& gemm_ = products();
  const int64_t panel_ = gemm_.geometry.panel;
  const Convolution& c_;
  const int workers_;
  const Tiling tiling_;
  const int64_t tile_step_, input_row_, input_step_;
  const PerWorker<float> pixels_;
  /// The points of a block of tiles: of the input, and of one panel of the output.
  const PerWorker<float> inputs_, outputs_;
  /// Also rejects a result that is not finite.
  Evenness evenness_;
};

class WinogradConvolution : Winograd {
 public:
  WinogradConvolution(const Convolution& c, const float* weight)
      : Winograd(c, false, c.in),
        weight_(weight),
        depths_(c.in, divide_up(c.in, kChannels), kSlack),
        panels_(c.out, divide_up(c.out, panel_), panel_),
        filter_step_(point_step(depths_.most * panel_)),
        filters_((is_shared() ? c.groups * panels_.count * depths_.count : workers_) * kPoints * filter_step_) {
    if (!is_shared()) return;
    parallel_tasks(workers_, c.groups * panels_.count * depths_.count, [&](int worker, int64_t block) {
      if (evenness_.is_even()) transform_filters(block, worker, filters_.data() + block * kPoints * filter_step_);
    });
  }

  bool run(const float* x, const float* bias, float* y) {
    const int64_t blocks = c_.groups * tiling_.count();
    const bool is_uneven = blocks < 3 * workers_ && blocks % workers_ != 0;
    const Split bands(panels_.count, std::max<int64_t>(workers_ / blocks, is_uneven ? 2 : 1), 1);
    const PerWorker<float> biases(workers_, panel_);
    parallel_tasks(workers_, blocks * bands.count, [&](int worker, int64_t task) {
      if (!evenness_.is_even()) return;
      const int64_t group = task / bands.count / tiling_.count();
      const TileBlock block = tiling_[task / bands.count % tiling_.count()];
      const Part band = bands[task % bands.count];
      transform_input(x, block, {group * c_.in, c_.in}, worker);
      const Footprint footprint = Footprint::in_output(c_, block);
      for (int64_t panel = band.first; panel < band.first + band.size && evenness_.is_even(); ++panel) {
        const Part channels{group * c_.out + panels_[panel].first, panels_[panel].size};
        multiply(block.size(), group * panels_.count + panel, channels.size, worker);
        for (int64_t i = 0; i < channels.size; ++i) biases[worker][i] = bias_of(bias, channels.first + i);
        if (!simd_.transform_products(footprint.tiles(channels.size), {outputs_[worker], tile_step_, panel_},
                                      biases[worker], pixels_[worker]))
          evenness_.reject();
        footprint.write(pixels_[worker], channels, y);
      }
    });
    if (evenness_.is_even()) evenness_.convolve_strays(x, weight_, y);
    return evenness_.is_even();
  }

 private:
  /// Whether several tasks use each filter. If not, it is transformed as it is needed, and never leaves the cache.
  bool is_shared() const { return tiling_.count() > 1; }

  /// Blocks are numbered by group, panel and depth.
  void transform_filters(int64_t block, int worker, float* to) {
    const Part along = depths_[block % depths_.count];
    Part across = panels_[block / depths_.count % panels_.count];
    across.first += block / depths_.count / panels_.count * c_.out;
    survey(weight_, across, along, worker, [&](Part part, const Filters& filters) {
      simd_.transform_filters(filters, {to + (part.first - along.first) * panel_, filter_step_, panel_});
    });
  }

  /// From the worker's `inputs_` to its `outputs_`. Panels are numbered through the groups.
  void multiply(int64_t tiles, int64_t panel, int64_t width, int worker) {
    for (int64_t i = 0; i < depths_.count; ++i) {
      const int64_t block = panel * depths_.count + i;
      float* const filters = filters_.data() + (is_shared() ? block : worker) * kPoints * filter_step_;
      if (!is_shared()) transform_filters(block, worker, filters);
      const auto [first, size] = depths_[i];
      for (int64_t p = 0; p < kPoints; ++p) {
        const gemm::Matrix<float> a{inputs_[worker] + p * input_step_ + first, input_row_, 1};
        const gemm::Panels<const float> b{filters + p * filter_step_, panel_, 0};
        gemm_.tiles({tiles, width, size, a, b, outputs_[worker] + p * tile_step_, panel_, i > 0});
      }
    }
  }

  const float* const weight_;
  const Split depths_, panels_;
  const int64_t filter_step_;
  const Scratch<float> filters_;
};

/// A task sums the points of a block of the weight over a slice of the tiles.
class WinogradCorrelation : Winograd {
 public:
  WinogradCorrelation(const Convolution& c, bool has_one_sign)
      : Winograd(c, true, std::min(c.in, kMostIn), has_one_sign),
        ins_(c.in, divide_up(c.in, kMostIn), kSlack),
        outs_(c.out, divide_up(c.out, kMostOut), panel_),
        sum_step_(point_step(ins_.most * panel_)),
        sums_(workers_, outs_.most / panel_ * kPoints * sum_step_) {}

  bool run(const float* x, const float* y, float* weight) {
    const int64_t blocks = c_.groups * ins_.count * outs_.count;
    const PartialSums weights(weight, c_.groups * c_.out * c_.filter_size(), blocks, tiling_.count());
    const auto judge = [&](int worker, int64_t block) {
      for_each_part(out_of(block), panel_, [&](Part out) {
        survey(weight, out, ins_[block % ins_.count], worker, [](Part, const Filters&) {});
      });
    };
    parallel_tasks(workers_, weights.slices.count * blocks, [&](int worker, int64_t task) {
      if (!evenness_.is_even()) return;
      const Part in = ins_[task % ins_.count];
      const Part out = out_of(task % blocks);
      const Part slice = weights.slices[task / blocks];
      for (int64_t i = slice.first; i < slice.first + slice.size; ++i) {
        transform_input(x, tiling_[i], {out.first / c_.out * c_.in + in.first, in.size}, worker);
        accumulate(y, tiling_[i], in.size, out, i > slice.first, worker);
      }
      restore(in, out, worker, weights.of_slice(task / blocks));
      if (weights.slices.count == 1) judge(worker, task);
    });
    if (evenness_.is_even() && weights.slices.count > 1) {
      weights.add_up();
      parallel_tasks(workers_, blocks, judge);
    }
    if (evenness_.is_even()) evenness_.correlate_strays(x, y, weight);
    return evenness_.is_even();
  }

 private:
  static constexpr int64_t kMostIn = 64;
  static constexpr int64_t kMostOut = 128;

  /// Blocks are numbered by group, output channels and input channels.
  Part out_of(int64_t block) const {
    const Part out = outs_[block / ins_.count % outs_.count];
    return {block / ins_.count / outs_.count * c_.out + out.first, out.size};
  }

  /// The sums for the panel that starts `done` channels into the task's.
  float* sums_of(int worker, int64_t done) const { return sums_[worker] + done / panel_ * kPoints * sum_step_; }

  void accumulate(const float* y, const TileBlock& block, int64_t in, Part out, bool adds, int worker) const {
    const Footprint footprint = Footprint::in_output(c_, block);
    for_each_part(out, panel_, [&](Part part) {
      footprint.read(y, part, pixels_[worker]);
      simd_.transform_outputs(footprint.tiles(part.size), pixels_[worker], {outputs_[worker], tile_step_, panel_});
      float* const sums = sums_of(worker, part.first - out.first);
      for (int64_t p = 0; p < kPoints; ++p) {
        const gemm::Matrix<float> a{inputs_[worker] + p * input_step_, 1, input_row_};
        const gemm::Panels<const float> b{outputs_[worker] + p * tile_step_, panel_, 0};
        gemm_.tiles({in, part.size, block.size(), a, b, sums + p * sum_step_, panel_, adds});
      }
    });
  }

  void restore(Part in, Part out, int worker, float* weight) {
    for_each_part(out, panel_, [&](Part across) {
      for_each_part(in, kTransposed, [&](Part along) {
        const float* const sums = sums_of(worker, across.first - out.first) + (along.first - in.first) * panel_;
        if (!simd_.restore_filters({sums, sum_step_, panel_}, {pixels_[worker], panel_, along.size, across.size}))
          evenness_.reject();
        gemm_.pack({pixels_[worker], 1, panel_}, across.size, 9 * along.size,
                   {weight + (across.first * c_.in + along.first) * 9, 9 * c_.in, panel_});
      });
    });
  }

  const Split ins_, outs_;
  const int64_t sum_step_;
  const PerWorker<float> sums_;
};

}  // namespace

bool suits_winograd(const Convolution& c) {
  const auto fits = [](const Slide& s) { return s.kernel == 3 && s.stride == 1 && s.dilation == 1 && s.output >= 4; };
  return fits(c.window.rows) && fits(c.window.columns) && c.in >= 16 && c.out >= 16 && !c.has_depth();
}

bool convolve_by_winograd(const Convolution& c, const float* x, const float* weight, const float* bias, float* y) {
  for (int64_t channel = 0; channel < c.groups * c.out; ++channel) {
    const std::span<const float> filters(weight + channel * c.filter_size(), c.filter_size());
    if (has_one_sign(filters) || are_round_numbers(filters)) return false;
  }
  return WinogradConvolution(c, weight).run(x, bias, y);
}

bool correlate_by_winograd(const Convolution& c, const float* x, const float* y, float* weight) {
  const int64_t tiles = c.batch * divide_up(c.window.rows.output, 2) * divide_up(c.window.columns.output, 2);
  const std::span<const float> inputs(x, c.batch * c.groups * c.in * c.window.inputs());
  const std::span<const float> outputs(y, c.batch * c.groups * c.out * c.window.outputs());
  if (tiles < kMostTiles / 2 || (are_round_numbers(inputs) && are_round_numbers(outputs))) return false;
  return WinogradCorrelation(c, has_one_sign(outputs) && has_one_sign(inputs)).run(x, y, weight);
}

}  // namespace plait::cpu::conv
