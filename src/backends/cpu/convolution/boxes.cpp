// Pooling that needs no staging, and vectorises whatever the stride: along the rows of a plane, or along the channels.

#include <algorithm>
#include <cmath>

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/tasks.hpp"

namespace plait::cpu::conv {
namespace {

template <class T>
void add_row(const T* __restrict from, int64_t count, T* __restrict to) {
  for (int64_t j = 0; j < count; ++j) to[j] += from[j];
}

template <class T>
void raise_row(const T* __restrict from, int64_t count, T* __restrict to) {
  for (int64_t j = 0; j < count; ++j) to[j] = ((from[j] > to[j]) | std::isnan(from[j])) ? from[j] : to[j];
}

template <class T, auto kFold>
void fold_pixels(const Boxes& boxes, int64_t images, int64_t channels, const T* x, T* y) {
  const int64_t height = std::ssize(boxes.rows);
  const int workers = workers_for(static_cast<double>(images * channels) * boxes.inputs(), kElementsPerWorker);
  parallel_tasks(workers, images * height, [&](int, int64_t row) {
    const T* const image = x + row / height * boxes.inputs() * channels;
    const auto pixel = [&](int64_t i, int64_t j) { return image + (i * boxes.width + j) * channels; };
    const auto [top, bottom] = boxes.rows[row % height];
    T* out = y + row * std::ssize(boxes.columns) * channels;
    for (const auto [left, right] : boxes.columns) {
      std::copy_n(pixel(top, left), channels, out);
      for (int64_t i = top; i < bottom; ++i)
        for (int64_t j = i == top ? left + 1 : left; j < right; ++j) kFold(pixel(i, j), channels, out);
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
  fold_pixels<float, raise_row<float>>(boxes, images, channels, x, y);
}

void pixel_sums(const Boxes& boxes, int64_t images, int64_t channels, const float* x, float* y) {
  fold_pixels<float, add_row<float>>(boxes, images, channels, x, y);
}

template void box_sums(const Boxes&, int64_t, const float*, float*);
template void box_sums(const Boxes&, int64_t, const double*, double*);
template void spread_over_boxes(const Boxes&, int64_t, const float*, float*);
template void spread_over_boxes(const Boxes&, int64_t, const double*, double*);

}  // namespace plait::cpu::conv
