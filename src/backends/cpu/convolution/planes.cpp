// Pooling and depthwise convolution, in which each plane is a task.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/convolution/special_cases.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::conv {
namespace {

int workers_for_planes(const Window& window, int64_t planes) {
  const double each = static_cast<double>(window.inputs()) + static_cast<double>(window.outputs()) * window.taps() / 4;
  return workers_for(planes * each, kElementsPerWorker);
}

/// Calls `f(phases, plane, staged)` for each plane of `x`. Those that are `channels` apart go to one thread, in order.
template <class F>
void read_planes(const Window& window, int64_t batch, int64_t channels, const float* x, float fill, const F& f) {
  const Phases phases(window);
  const Kernels& simd = kernels();
  const int workers = workers_for_planes(window, batch * channels);
  const PerWorker<float> staged(workers, phases.size);
  parallel_ranges(workers, channels, [&](int worker, int64_t begin, int64_t end) {
    std::fill_n(staged[worker], phases.size, fill);
    for (int64_t image = 0; image < batch; ++image) {
      for (int64_t plane = image * channels + begin; plane < image * channels + end; ++plane) {
        simd.stage(phases, x + plane * window.inputs(), x + batch * channels * window.inputs(), fill, staged[worker]);
        f(phases, plane, staged[worker]);
      }
    }
  });
}

/// Joins small planes into taller ones, if no window would then reach from one into the next.
void join_planes(Window& window, int64_t& planes) {
  constexpr int64_t kEnough = 1024;
  Slide& rows = window.rows;
  if (rows.meets_padding() || rows.input != rows.output * rows.stride) return;
  for (; planes % 2 == 0 && window.inputs() < kEnough; planes /= 2) {
    rows.input *= 2;
    rows.output *= 2;
  }
}

bool halves(const Window& window) {
  const auto fits = [](const Slide& s) { return s.kernel == 2 && s.stride == 2 && s.dilation == 1; };
  return fits(window.rows) && fits(window.columns) && !window.meets_padding();
}

/// The tap that is the first of output `o` to lie in the input, or -1.
int64_t first_tap_inside(const Slide& slide, int64_t o) {
  const int64_t tap = divide_up(std::max<int64_t>(-slide.place(o, 0), 0), slide.dilation);
  return tap < slide.kernel && slide.place(o, tap) < slide.input ? tap : -1;
}

/// Chooses for the windows in which nothing beat the padding.
void settle_lowest(const Window& window, std::int32_t* taps) {
  for (int64_t o = 0; o < window.outputs(); ++o) {
    if (taps[o] >= 0) continue;
    const int64_t row = first_tap_inside(window.rows, o / window.columns.output);
    const int64_t column = first_tap_inside(window.columns, o % window.columns.output);
    if (row >= 0 && column >= 0) taps[o] = static_cast<std::int32_t>(row * window.columns.kernel + column);
  }
}

/// A window at a time, for strides so long that the phases would be mostly slack.
void scan_windows(const Window& window, const float* image, float* y, std::int32_t* taps) {
  const auto inside = [](const Slide& slide, int64_t o) {
    return std::pair(std::max<int64_t>(-slide.place(o, 0), 0), std::min(slide.kernel, slide.input - slide.place(o, 0)));
  };
  for (int64_t row = 0; row < window.rows.output; ++row) {
    const auto [top, bottom] = inside(window.rows, row);
    for (int64_t column = 0; column < window.columns.output; ++column) {
      const auto [left, right] = inside(window.columns, column);
      float best = -std::numeric_limits<float>::infinity();
      int64_t tap = top * window.columns.kernel + left;
      for (int64_t i = top; i < bottom; ++i) {
        const int64_t start = window.rows.place(row, i) * window.columns.input + window.columns.place(column, 0);
        for (int64_t j = left; j < right; ++j) {
          const float value = image[start + j];
          if (value <= best) [[likely]]
            continue;
          if (std::isnan(best) && !std::isnan(value)) continue;
          best = value;
          tap = i * window.columns.kernel + j;
        }
      }
      *y++ = best;
      if (taps != nullptr) *taps++ = static_cast<std::int32_t>(tap);
    }
  }
}

/// Adds each of `count` shares to the place of its tap, in windows that are `step` apart from `corner` on.
template <class T>
void add_to_taps(const T* shares, const std::int32_t* taps, int64_t count, const int64_t* offsets, int64_t corner,
                 int64_t step, T* image) {
  // A load may wait until the place of each earlier store is known, so a few places are found ahead of their stores.
  constexpr int64_t kAhead = 4;
  int64_t j = 0;
  for (; j + kAhead <= count && (taps[j] | taps[j + 1] | taps[j + 2] | taps[j + 3]) >= 0; j += kAhead) {
    T* const places[kAhead] = {
        &image[corner + j * step + offsets[taps[j]]], &image[corner + (j + 1) * step + offsets[taps[j + 1]]],
        &image[corner + (j + 2) * step + offsets[taps[j + 2]]], &image[corner + (j + 3) * step + offsets[taps[j + 3]]]};
#pragma GCC unroll 4
    for (int64_t i = 0; i < kAhead; ++i) *places[i] += shares[j + i];
  }
  for (; j < count; ++j)
    if (taps[j] >= 0) image[corner + j * step + offsets[taps[j]]] += shares[j];
}

}  // namespace

void convolve_depthwise(const Convolution& c, const float* x, const float* weight, const float* bias, float* y) {
  const Kernels& simd = kernels();
  read_planes(c.window, 1, c.batch * c.groups, x, 0, [&](const Phases& phases, int64_t plane, const float* staged) {
    for (int64_t o = 0, channel = plane % c.groups * c.out; o < c.out; ++o, ++channel)
      simd.filter(phases, staged, weight + channel * c.window.taps(), bias_of(bias, channel),
                  y + (plane * c.out + o) * c.window.outputs());
  });
}

void convolve_depthwise_transposed(const Convolution& c, const float* y, const float* weight, const float* bias,
                                   float* x) {
  const Phases phases(c.window, true);
  const Kernels& simd = kernels();
  const int workers = workers_for_planes(c.window, c.batch * c.groups);
  const PerWorker<float> staged(workers, phases.size);
  const float* const y_end = y + c.batch * c.groups * c.out * c.window.outputs();
  parallel_ranges(workers, c.batch * c.groups, [&](int worker, int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t group = plane % c.groups;
      std::fill_n(staged[worker], phases.size, 0.F);
      for (int64_t o = 0; o < c.out; ++o)
        simd.filter_transposed(phases, y + (plane * c.out + o) * c.window.outputs(), y_end,
                               weight + (group * c.out + o) * c.window.taps(), staged[worker]);
      simd.unstage(phases, staged[worker], bias_of(bias, group), x + plane * c.window.inputs());
    }
  });
}

void correlate_depthwise(const Convolution& c, const float* x, const float* y, float* weight) {
  const Kernels& simd = kernels();
  std::fill_n(weight, c.groups * c.out * c.window.taps(), 0.F);
  const float* const y_end = y + c.batch * c.groups * c.out * c.window.outputs();
  read_planes(c.window, c.batch, c.groups, x, 0, [&](const Phases& phases, int64_t plane, const float* staged) {
    for (int64_t o = 0; o < c.out; ++o)
      simd.correlate(phases, staged, y + (plane * c.out + o) * c.window.outputs(), y_end,
                     weight + (plane % c.groups * c.out + o) * c.window.taps());
  });
}

void window_sums(Window window, int64_t planes, const float* x, float* y) {
  join_planes(window, planes);
  const std::vector<float> ones(window.taps(), 1);
  convolve_depthwise({window, planes, 1, 1, 1}, x, ones.data(), nullptr, y);
}

void spread_over_windows(Window window, int64_t planes, const float* y, float* x) {
  join_planes(window, planes);
  const std::vector<float> ones(window.taps(), 1);
  convolve_depthwise_transposed({window, planes, 1, 1, 1}, y, ones.data(), nullptr, x);
}

void window_maxima(Window window, int64_t planes, const float* x, float* y, std::int32_t* taps) {
  join_planes(window, planes);
  const Kernels& simd = kernels();
  const bool scans = window.columns.stride > 4 && !window.is_dilated();
  if (scans || halves(window)) {
    const auto find = scans ? scan_windows : simd.halved_maxima;
    return parallel_tasks(workers_for_planes(window, planes), planes, [&](int, int64_t plane) {
      const int64_t first = plane * window.outputs();
      find(window, x + plane * window.inputs(), y + first, taps != nullptr ? taps + first : nullptr);
    });
  }
  constexpr float kLowest = -std::numeric_limits<float>::infinity();
  read_planes(window, 1, planes, x, kLowest, [&](const Phases& phases, int64_t plane, const float* staged) {
    std::int32_t* const chosen = taps != nullptr ? taps + plane * window.outputs() : nullptr;
    if (!simd.maxima(phases, staged, y + plane * window.outputs(), chosen)) settle_lowest(window, chosen);
  });
}

template <class T>
void send_to_taps(Window window, int64_t planes, const T* y, const std::int32_t* taps, T* x) {
  join_planes(window, planes);
  const Kernels& simd = kernels();
  const Slide& rows = window.rows;
  const Slide& columns = window.columns;
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < rows.kernel; ++i)
    for (int64_t j = 0; j < columns.kernel; ++j)
      offsets.push_back(rows.place(0, i) * columns.input + columns.place(0, j));
  parallel_tasks(workers_for_planes(window, planes), planes, [&](int, int64_t plane) {
    const T* shares = y + plane * window.outputs();
    const std::int32_t* chosen = taps + plane * window.outputs();
    T* const image = x + plane * window.inputs();
    if constexpr (std::is_same_v<T, float>) {
      if (halves(window)) {
        if (window.inputs() > 4 * window.outputs()) std::fill_n(image, window.inputs(), 0.F);
        return simd.send_to_halved_taps(window, shares, chosen, image);
      }
    }
    std::fill_n(image, window.inputs(), T{0});
    for (int64_t i = 0; i < rows.output; ++i, shares += columns.output, chosen += columns.output)
      add_to_taps(shares, chosen, columns.output, offsets.data(), i * rows.stride * columns.input, columns.stride,
                  image);
  });
}

template void send_to_taps(Window, int64_t, const float*, const std::int32_t*, float*);
template void send_to_taps(Window, int64_t, const double*, const std::int32_t*, double*);

}  // namespace plait::cpu::conv
