// Pooling that needs no staging, and vectorises whatever the stride: along the rows of a plane, or along the channels.

#include <algorithm>

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/convolution/tasks.hpp"

namespace plait::cpu::conv {
namespace {

template <class T>
void add_row(const T* __restrict from, int64_t count, T* __restrict to) {
  for (int64_t j = 0; j < count; ++j) to[j] += from[j];
}

void fold_pixels(decltype(Kernels::sum_of_box) fold, const Boxes& boxes, int64_t images, int64_t channels,
                 const float* x, float* y) {
  const int64_t height = std::ssize(boxes.rows), row_step = boxes.width * channels;
  const int workers = workers_for(static_cast<double>(images * channels) * boxes.inputs(), kElementsPerWorker);
  parallel_tasks(workers, images * height, [&](int, int64_t row) {
    const auto [top, bottom] = boxes.rows[row % height];
    const float* const line = x + (row / height * boxes.height + top) * row_step;
    float* out = y + row * std::ssize(boxes.columns) * channels;
    for (const auto [left, right] : boxes.columns) {
      fold({line + left * channels, bottom - top, right - left, channels, row_step}, out);
      out += channels;
    }
  });
}

/// Calls `f(plane, line)`, with working memory for a row of the input.
template <class T, class F>
void for_each_plane(const Boxes& boxes, int64_t planes, const F& f) {
  const int workers = workers_for(static_cast<double>(planes) * (boxes.inputs() + boxes.outputs()), kElementsPerWorker);
  const PerWorker<T> lines(workers, boxes.width);
  parallel_tasks(workers, planes, [&](int worker, int64_t plane) { f(plane, lines[worker]); });
}

}  // namespace

template <class T>
void box_sums(const Boxes& boxes, int64_t planes, const T* x, T* y) {
  const int64_t width = boxes.width;
  for_each_plane<T>(boxes, planes, [&](int64_t plane, T* line) {
    const T* const image = x + plane * boxes.inputs();
    T* out = y + plane * boxes.outputs();
    for (const auto [top, bottom] : boxes.rows) {
      std::copy_n(image + top * width, width, line);
      for (int64_t i = top + 1; i < bottom; ++i) add_row(image + i * width, width, line);
      for (const auto [left, right] : boxes.columns) {
        T sum = 0;
        for (int64_t j = left; j < right; ++j) sum += line[j];
        *out++ = sum;
      }
    }
  });
}

template <class T>
void spread_over_boxes(const Boxes& boxes, int64_t planes, const T* y, T* x) {
  const int64_t width = boxes.width;
  // The boxes that hold each column.
  std::vector<Boxes::Range> holders(width, Boxes::Range{0, 0});
  for (int64_t box = 0; box < std::ssize(boxes.columns); ++box) {
    for (int64_t j = boxes.columns[box].first; j < boxes.columns[box].end; ++j)
      holders[j] = {holders[j].end == 0 ? box : holders[j].first, box + 1};
  }
  // Neighbouring columns with the same holders get the same sum.
  struct Run {
    int64_t length;
    Boxes::Range holders;
  };
  std::vector<Run> runs;
  for (const Boxes::Range own : holders) {
    if (runs.empty() || runs.back().holders.first != own.first || runs.back().holders.end != own.end)
      runs.push_back({0, own});
    ++runs.back().length;
  }
  for_each_plane<T>(boxes, planes, [&](int64_t plane, T* line) {
    T* const image = x + plane * boxes.inputs();
    const T* shares = y + plane * boxes.outputs();
    std::fill_n(image, boxes.inputs(), 0);
    for (const auto [top, bottom] : boxes.rows) {
      T* next = line;
      for (const Run& run : runs) {
        T sum = 0;
        for (int64_t box = run.holders.first; box < run.holders.end; ++box) sum += shares[box];
        next = std::fill_n(next, run.length, sum);
      }
      for (int64_t i = top; i < bottom; ++i) add_row(line, width, image + i * width);
      shares += boxes.columns.size();
    }
  });
}

void pixel_maxima(const Boxes& boxes, int64_t images, int64_t channels, const float* x, float* y) {
  fold_pixels(kernels().maximum_of_box, boxes, images, channels, x, y);
}

void pixel_sums(const Boxes& boxes, int64_t images, int64_t channels, const float* x, float* y) {
  fold_pixels(kernels().sum_of_box, boxes, images, channels, x, y);
}

template void box_sums(const Boxes&, int64_t, const float*, float*);
template void box_sums(const Boxes&, int64_t, const double*, double*);
template void spread_over_boxes(const Boxes&, int64_t, const float*, float*);
template void spread_over_boxes(const Boxes&, int64_t, const double*, double*);

}  // namespace plait::cpu::conv
