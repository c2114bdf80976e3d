// A convolution is the product of its filters and a matrix of patches, which has a row for each input channel and tap
// and a column for each output place. Only the block of that matrix that a task is working on ever exists.

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/convolution/special_cases.hpp"
#include "backends/cpu/matmul/plan.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::conv {
namespace {

// A packed block of 256 by 192, with its results, stays in an L2 of 512 KiB.
constexpr int64_t kDepth = gemm::kTileDepth;
constexpr int64_t kColumns = 192;
constexpr int64_t kRows = 288;

/// `c`, with each image as one long row if its window is a single place.
Convolution flattened(Convolution c) {
  if (!c.window.is_pointwise()) return c;
  int64_t places = c.window.inputs();
  if (Window{c.depth, {}}.is_pointwise()) places *= std::exchange(c.depth, {}).input;
  c.window = {{}, {places, places}};
  return c;
}

/// Calls `f(image, place, done, length)` for the part in each image of `count` places from `first` on.
template <class F>
void for_each_image(int64_t places, int64_t first, int64_t count, const F& f) {
  for (int64_t done = 0; done < count;) {
    const int64_t place = (first + done) % places;
    const int64_t length = std::min(places - place, count - done);
    f((first + done) / places, place, done, length);
    done += length;
  }
}

void multiply_patches(const Convolution& c, const float* x, const float* weight, const float* bias, float* y) {
  const Kernels& simd = kernels();
  const gemm::Kernels<float>& gemm = products();
  const int64_t panel = gemm.geometry.panel;
  const int64_t places = c.outputs();
  const int64_t depth = c.filter_size();
  const Phases phases(c.window, false, c.depth);
  const Staged staged(phases, x, c.batch * c.groups * c.in);

  const int workers = workers_for(c.multiplications(), kMultiplicationsPerWorker);
  const Split columns = Split::among(workers, c.batch * places, kColumns, panel);
  const Split rows(c.out, std::max(divide_up(c.out, kRows), workers / (c.groups * columns.count)), gemm::kTileRows);
  const int64_t panel_size = (std::min(depth, kDepth) + 1) * panel;
  const PerWorker<float> patches(workers, columns.most / panel * panel_size);
  const PerWorker<float> results(workers, rows.most * columns.most);
  const PerWorker<Piece> pieces(workers, columns.most);

  parallel_tasks(workers, c.groups * columns.count * rows.count, [&](int worker, int64_t task) {
    const int64_t group = task / rows.count / columns.count;
    const Part across = columns[task / rows.count % columns.count];
    const Part down = rows[task % rows.count];
    const int64_t channel = group * c.out + down.first;
    const auto output = [&](int64_t image, int64_t place) {
      return y + (image * c.groups * c.out + channel) * places + place;
    };
    const bool is_in_one_image = across.first % places + across.size <= places;
    float* const sums = is_in_one_image ? output(across.first / places, across.first % places) : results[worker];
    const int64_t sums_row = is_in_one_image ? places : columns.most;
    const auto cut = cut_into_pieces(phases, c.groups * c.in * phases.size, across, panel_size, pieces[worker]);
    // Only the split of the depth decides how sums are rounded. It is that of the kernels for inference.
    for (int64_t first = 0, size = 0; first < depth; first += size) {
      size = gemm::next_depth(depth - first, kDepth);
      simd.read_patches({&phases, cut, first, size, panel}, staged.data() + group * c.in * phases.size,
                        patches[worker]);
      const gemm::Matrix<float> filters{weight + channel * depth + first, depth, 1};
      gemm.tiles(
          {down.size, across.size, size, filters, {patches[worker], panel, panel_size}, sums, sums_row, first > 0});
    }
    if (is_in_one_image && bias == nullptr) return;
    for_each_image(places, across.first, across.size, [&](int64_t image, int64_t place, int64_t done, int64_t length) {
      for (int64_t r = 0; r < down.size; ++r)
        simd.add_bias(sums + r * sums_row + done, bias_of(bias, channel + r), length,
                      output(image, place) + r * places);
    });
  });
}

/// Writes the transpose of each of `count` matrices of `rows` by `columns`.
void transpose(const float* from, int64_t count, int64_t rows, int64_t columns, float* to) {
  const gemm::Kernels<float>& gemm = products();
  const int workers = workers_for(static_cast<double>(count * rows * columns), kElementsPerWorker);
  const Split bands(columns, divide_up(columns, 64), kSlack);
  parallel_tasks(workers, count * bands.count, [&](int, int64_t task) {
    const int64_t start = task / bands.count * rows * columns;
    const auto [first, size] = bands[task % bands.count];
    gemm.pack({from + start + first, 1, columns}, size, rows, {to + start + first * rows, rows, gemm.geometry.panel});
  });
}

/// The taps of a depth that read one slice of the input are `step` apart. Ordered by their remainders, they adjoin.
class DepthTaps {
 public:
  /// `count` taps from number `first` in that order. They belong to slices of the output, from `output` on.
  struct Readers {
    int64_t first = 0, count = 0, output = 0;
  };

  explicit DepthTaps(const Slide& depth)
      : depth_(depth), step_(depth.stride / std::gcd(depth.stride, depth.dilation)) {}

  int64_t order_of(int64_t tap) const {
    const int64_t remainder = tap % step_;
    return remainder * (depth_.kernel / step_) + std::min(remainder, depth_.kernel % step_) + tap / step_;
  }
  /// From the output slice of one reader to that of the next.
  int64_t output_step() const { return -step_ * depth_.dilation / depth_.stride; }

  Readers readers_of(int64_t slice) const {
    Readers found;
    for (int64_t tap = 0; tap < depth_.kernel; ++tap) {
      const int64_t distance = slice - depth_.place(0, tap);
      if (distance < 0 || distance % depth_.stride != 0 || distance / depth_.stride >= depth_.output) continue;
      if (found.count++ == 0) found = {order_of(tap), 1, distance / depth_.stride};
    }
    return found;
  }

 private:
  const Slide& depth_;
  int64_t step_;
};

/// Writes the weight as `[groups, in, taps of a plane, taps of the depth in their order, out]`.
void transpose_filters(const Convolution& c, const float* weight, float* filters) {
  const int64_t taps = c.window.taps(), layers = c.depth.kernel;
  if (layers == 1) return transpose(weight, c.groups, c.out, c.filter_size(), filters);
  const Scratch<float> turned(c.groups * c.filter_size() * c.out);
  transpose(weight, c.groups, c.out, c.filter_size(), turned.data());
  const DepthTaps depth_taps(c.depth);
  const int workers = workers_for(static_cast<double>(c.groups * c.filter_size() * c.out), kElementsPerWorker);
  parallel_tasks(workers, c.groups * c.in, [&](int, int64_t channel) {
    for (int64_t layer = 0; layer < layers; ++layer) {
      const float* const from = turned.data() + (channel * layers + layer) * taps * c.out;
      float* const to = filters + (channel * taps * layers + depth_taps.order_of(layer)) * c.out;
      for (int64_t tap = 0; tap < taps; ++tap) std::copy_n(from + tap * c.out, c.out, to + tap * layers * c.out);
    }
  });
}

/// A task makes a few whole planes of one image or of one slice of a volume, so no two add to the same place.
void spread_patches(const Convolution& c, const float* y, const float* weight, const float* bias, float* x) {
  const Kernels& simd = kernels();
  const gemm::Kernels<float>& gemm = products();
  const int64_t panel = gemm.geometry.panel;
  const int64_t places = c.window.outputs(), taps = c.window.taps();
  const int64_t slices = c.depth.input, filter_row = c.depth.kernel * c.out;
  const Phases phases(c.window, true);
  const DepthTaps depth_taps(c.depth);
  const Scratch<float> filters(c.groups * c.filter_size() * c.out);
  transpose_filters(c, weight, filters.data());

  const int workers = workers_for(c.multiplications(), kMultiplicationsPerWorker);
  const int64_t planes = c.batch * c.groups * slices;
  const Split columns(places, divide_up(places, kColumns), panel);
  const Split channels(c.in, std::max(divide_up(c.in * taps, kRows), workers / planes), 1);
  const int64_t panel_size = std::min(filter_row, kDepth) * panel;
  const PerWorker<float> packed(workers, columns.most / panel * panel_size);
  const PerWorker<float> patches(workers, channels.most * taps * columns.most);
  const PerWorker<float> staged(workers, staged_size(channels.most, phases.size));
  const PerWorker<Piece> pieces(workers, columns.most);

  parallel_tasks(workers, planes * channels.count, [&](int worker, int64_t task) {
    // The image and the group, as one number.
    const int64_t set = task / channels.count / slices, slice = task / channels.count % slices;
    const Part own = channels[task % channels.count];
    const int64_t channel = set % c.groups * c.in + own.first;
    const DepthTaps::Readers readers = depth_taps.readers_of(slice);
    std::fill_n(staged[worker], own.size * phases.size, 0.F);
    for (int64_t j = 0; j < columns.count && readers.count > 0; ++j) {
      const Part across = columns[j];
      const Split depths(readers.count * c.out, divide_up(readers.count * c.out, kDepth), 1);
      for (int64_t i = 0; i < depths.count; ++i) {
        const Part along = depths[i];
        for_each_image(c.out, along.first, along.size, [&](int64_t reader, int64_t out, int64_t done, int64_t length) {
          const int64_t output = readers.output + reader * depth_taps.output_step();
          gemm.pack({y + (set * c.out + out) * c.outputs() + output * places + across.first, c.outputs(), 1}, length,
                    across.size, {packed[worker] + done * panel, panel, panel_size});
        });
        const float* const rows = filters.data() + channel * taps * filter_row + readers.first * c.out + along.first;
        gemm.tiles({own.size * taps,
                    across.size,
                    along.size,
                    {rows, filter_row, 1},
                    {packed[worker], panel, panel_size},
                    patches[worker],
                    columns.most,
                    i > 0});
      }
      const auto cut = cut_into_pieces(phases, 0, across, 0, pieces[worker]);
      simd.add_patches({&phases, cut, 0, own.size * taps, columns.most}, patches[worker], staged[worker]);
    }
    for (int64_t i = 0; i < own.size; ++i)
      simd.unstage(phases, staged[worker] + i * phases.size, bias_of(bias, channel + i),
                   x + ((set * c.in + own.first + i) * slices + slice) * c.window.inputs());
  });
}

/// A task finds the transpose of a block of the weight, for which the patches need no transposing, and turns it while
/// it is in cache. With a group for each example of a `vmap`, the weight is far larger than the images.
void correlate_patches(const Convolution& c, const float* x, const float* y, float* weight) {
  constexpr int64_t kChannels = 128;
  // Rows of patches that are read at a time, into L1.
  constexpr int64_t kStrip = 4 * gemm::kTileRows;
  constexpr int64_t kPatchRow = kDepth + kSlack;
  const Kernels& simd = kernels();
  const gemm::Kernels<float>& gemm = products();
  const int64_t panel = gemm.geometry.panel;
  const int64_t places = c.outputs();
  const Phases phases(c.window, false, c.depth);
  const Staged staged(phases, x, c.batch * c.groups * c.in);

  const int workers = workers_for(c.multiplications(), kMultiplicationsPerWorker);
  const Split rows(c.filter_size(), divide_up(c.filter_size(), 2 * kRows), gemm::kTileRows);
  const Split columns(c.out, divide_up(c.out, kChannels), panel);
  const Split depths(c.batch * places, divide_up(c.batch * places, kDepth), kSlack);
  const int64_t blocks = c.groups * rows.count * columns.count;
  const PartialSums sums(weight, c.groups * c.filter_size() * c.out, blocks, depths.count);
  const int64_t panel_size = depths.most * panel;
  const PerWorker<float> packed(workers, columns.most / panel * panel_size);
  const PerWorker<float> patches(workers, kStrip * kPatchRow);
  const PerWorker<Piece> pieces(workers, depths.most);
  const int64_t tasks = sums.slices.count * blocks;
  const PerWorker<float> transposed(static_cast<int>(std::min<int64_t>(workers, tasks)), rows.most * columns.most);

  parallel_tasks(workers, tasks, [&](int worker, int64_t task) {
    const int64_t group = task % blocks / rows.count / columns.count;
    const Part down = rows[task / columns.count % rows.count];
    const Part across = columns[task % columns.count];
    const Part slice = sums.slices[task / blocks];
    for (int64_t i = slice.first; i < slice.first + slice.size; ++i) {
      const Part along = depths[i];
      for_each_image(places, along.first, along.size, [&](int64_t image, int64_t place, int64_t done, int64_t length) {
        gemm.pack({y + ((image * c.groups + group) * c.out + across.first) * places + place, 1, places}, length,
                  across.size, {packed[worker] + done * panel, panel, panel_size});
      });
      const auto cut = cut_into_pieces(phases, c.groups * c.in * phases.size, along, 0, pieces[worker]);
      for (int64_t row = down.first; row < down.first + down.size; row += kStrip) {
        const int64_t height = std::min(kStrip, down.first + down.size - row);
        simd.read_patches({&phases, cut, row, height, kPatchRow}, staged.data() + group * c.in * phases.size,
                          patches[worker]);
        gemm.tiles({height,
                    across.size,
                    along.size,
                    {patches[worker], kPatchRow, 1},
                    {packed[worker], panel, panel_size},
                    transposed[worker] + (row - down.first) * columns.most,
                    columns.most,
                    i > slice.first});
      }
    }
    float* const filters = sums.of_slice(task / blocks) + (group * c.out + across.first) * c.filter_size();
    gemm.pack({transposed[worker], 1, columns.most}, across.size, down.size,
              {filters + down.first, c.filter_size(), panel});
  });
  sums.add_up();
}

}  // namespace

void convolve(const Convolution& c, const float* x, const float* weight, const float* bias, float* y) {
  if (is_depthwise(c)) return convolve_depthwise(c, x, weight, bias, y);
  if (suits_winograd(c) && convolve_by_winograd(c, x, weight, bias, y)) return;
  multiply_patches(flattened(c), x, weight, bias, y);
}

void convolve_transposed(const Convolution& c, const float* y, const float* weight, const float* bias, float* x) {
  if (is_depthwise(c)) return convolve_depthwise_transposed(c, y, weight, bias, x);
  spread_patches(flattened(c), y, weight, bias, x);
}

void correlate(const Convolution& c, const float* x, const float* y, float* weight) {
  if (is_depthwise(c)) return correlate_depthwise(c, x, y, weight);
  if (suits_winograd(c) && correlate_by_winograd(c, x, y, weight)) return;
  correlate_patches(flattened(c), x, y, weight);
}

}  // namespace plait::cpu::conv
